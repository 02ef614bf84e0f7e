/* The socket's place in the file system. Failures are negative errno values. */
#pragma once

#include "base/place.h"

struct listening {
    int fd;
    struct place place;
};

/*
 * Any user may connect. It makes the folder if need be, and takes the place of a socket that nobody
 * listens on; -EADDRINUSE if somebody does. It clears the umask meanwhile, so no other thread may
 * be making files.
 */
int address_listen(struct listening *listening, const char *path);

/* Removes the socket too. */
void address_close(struct listening *listening);

/* Returns a descriptor on which a read or a write gives up after `patience_seconds`. */
int address_connect(const char *path, int patience_seconds);
