/* Whole small files. Failures are negative errno values. */
#pragma once

#include <stddef.h>
#include <stdio.h>
#include <sys/types.h>

#include "base/macros.h"

/* Reads up to size - 1 bytes of the file at the formatted path, terminated. Returns the length. */
ssize_t file_read(char *out, size_t size, const char *path_format, ...) PRINTF_LIKE(3);

/* Calls `visit` with each line of the file at the formatted path, however long. */
int file_visit_lines(void (*visit)(void *context, const char *line), void *context,
                     const char *path_format, ...) PRINTF_LIKE(3);

int file_write_all(int fd, const void *data, size_t size);

/* Also fails if an earlier write did. */
int file_flush(FILE *out);
