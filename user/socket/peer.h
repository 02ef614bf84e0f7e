/* Who is at the other end of a connection, and which processes they may have explained. */
#pragma once

#include "explain/target/target.h"
#include "socket/request.h"

struct peer {
    struct viewer viewer;
    /* In a user namespace, or not known not to be. One user can have thousands of IDs there. */
    bool is_confined;
};

/* Returns 0 or a negative errno. */
int peer_read(struct peer *peer, int socket);

/*
 * A first look, to refuse at once: the process is the peer's, is the one that they mean, and
 * descends from `root` unless that is 0. The helper then asks the kernel about every process.
 */
bool peer_owns(const struct peer *peer, const struct request *request,
               const struct process_id *root);
