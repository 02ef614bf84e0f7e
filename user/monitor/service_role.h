/*
 * Whether a process in a service's cgroup is the service's own work, or a guest's: a login, or what
 * a hub or a scheduler runs for a person. A guest's work is grouped into trees. A process's role
 * does not depend on who comes later, so no job is renamed when a second user arrives.
 */
#pragma once

#include "monitor/processes.h"

enum service_role {
    ROLE_OWN,
    ROLE_WORKER, /* Also its own, under the one person's account to which it has changed */
    ROLE_GUEST,
    ROLE_RIVAL, /* A guest, which would be a worker had another account not come first */
};

struct service_process {
    pid_t pid;
    const char *comm;
    bool has_terminal;
    const struct process *parent; /* NULL unless that is the service's own */
    const struct process *eldest; /* Of the service's own. Never the process itself */
    uid_t worker_uid;             /* 0 while the service has no such account */
    bool is_placed;               /* It is already counted as the service's own */
    bool has_node_uids;           /* Not so in a container, or under a user's service manager */
};

/* For `worker_uid`: every person's work in the service is a guest's. */
#define NO_WORKER_UID ((uid_t)-1)

/* Sets `uid` for a worker. */
enum service_role service_role_of(const struct service_process *process, struct sources *sources,
                                  uid_t *uid);
