/*
 * The one way in which memcreep writes a file that a user has named. A file is replaced in one
 * step, so that a reader sees the old content or the new. Our own pipes and descriptors, such as
 * /dev/stdout, are written to as they are. Failures are negative errno values.
 */
#pragma once

#include <stdbool.h>
#include <stdio.h>
#include <sys/types.h>

int output_file_write(const char *path, const void *data, size_t size, mode_t mode);

/* The same with the mode of the old file if that is ours, or else what the umask allows. It logs
 * what fails. */
int output_file_save(const char *path, const void *data, size_t size);

/* Whether writing can be expected to work, without touching anything. It logs what would fail. */
bool output_file_check(const char *path);

/* Whether writing again takes the place of what was written before. */
bool output_file_is_replaceable(const char *path);

const char *output_file_strerror(int err);
