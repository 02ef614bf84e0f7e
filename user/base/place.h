/*
 * Finds where a path leads without letting another user's symbolic link steer it, as one in /tmp
 * could steer root. Failures are negative errno values.
 */
#pragma once

#include <errno.h>
#include <limits.h>
#include <stdbool.h>

#define PLACE_FOREIGN_LINK (-EXDEV)

struct place {
    int folder_fd;           /* O_PATH; the caller closes it */
    char name[NAME_MAX + 1]; /* It need not exist */
    bool is_descriptor;      /* The name is one of the kernel's own links, as in /dev/fd */
};

int place_find(struct place *place, const char *path);

/* Like strerror(), and with words for PLACE_FOREIGN_LINK. */
const char *place_strerror(int err);
