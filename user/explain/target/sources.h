/* Reads a target's source files, on a thread that is left behind if the file system stalls. */
#pragma once

#include "explain/target/target.h"

#define SOURCES_MAX_STALLS 3 /* After which no more files are tried */

/* Starts zeroed. It keeps the latest file. */
struct sources {
    const struct target *target;
    char *path, *text;
    char *stalled[SOURCES_MAX_STALLS]; /* Paths */
    size_t stall_count;
};

/* The whole file, until another is asked for; NULL if it cannot be read or `path` is NULL. */
const char *sources_text(struct sources *sources, const struct target *target, const char *path);

/* A line without its indentation, which the caller frees; or NULL. `path` may be NULL. */
char *sources_line(struct sources *sources, const struct target *target, const char *path,
                   int line);

/* The number of the only line that assigns to `name`, or else 0. */
int sources_only_assignment(struct sources *sources, const struct target *target, const char *path,
                            const char *name);

void sources_release(struct sources *sources);
