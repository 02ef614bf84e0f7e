/*
 * Keeps open the files of /proc that are read again and again, since to find, open and close one
 * costs as much as to read it. They take at most a 64th of the limit on descriptors, and none of
 * those that select() can wait for. Any others are opened for each read.
 */
#pragma once

#include <stddef.h>
#include <sys/types.h>

/* Zeroed is new, and keeps nothing until the first sweep. For one thread. */
struct kept_files {
    struct kept_file *table; /* By path */
    size_t max_count;
};

/*
 * As file_read(), for a file that one read() gives whole. One that can no longer be read is opened
 * anew, as when its process has gone and another has the PID.
 */
ssize_t kept_files_read(struct kept_files *files, char *out, size_t size, const char *path);

/* Closes those that have not been read since the last sweep. */
void kept_files_sweep(struct kept_files *files);

void kept_files_clear(struct kept_files *files);
