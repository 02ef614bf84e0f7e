/* Runs this binary anew as a helper, so that a hang or a crash there stays there. */
#pragma once

#include <sys/types.h>

struct child {
    pid_t pid;
    int socket; /* The other end is the child's standard input and output */
};

/*
 * `args` follow the program's name and end with NULL. The child gets default signal handling and
 * our standard error, and is killed when the calling thread ends. The caller closes the socket
 * and reaps the child, as child_end() does. Returns 0 or a negative errno.
 */
int child_start(struct child *child, const char *const args[]);

/*
 * Closes the socket, kills the child if it is still there, and reaps it. Returns its wait status,
 * or 0 if there is none, or if it is stuck in the kernel, as on a dead file server, and is left.
 */
int child_end(struct child *child);

/* main() calls this first: it does the child's half of child_start(), if this is such a child. */
void child_adopt(const char *argv0);
