/* The daemon's local socket, on which each user can ask about their own jobs. It has a thread. */
#pragma once

#include "socket/address.h"
#include "socket/connection.h"

struct socket_server;

/* Takes over `listening`, and borrows what `services` points to. NULL when out of resources. */
struct socket_server *socket_server_new(struct listening *listening,
                                        const struct services *services);

/* Takes NULL too. */
void socket_server_free(struct socket_server *server);

/* Takes a reference. */
void socket_server_publish(struct socket_server *server, struct snapshot *snapshot);
