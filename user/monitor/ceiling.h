/* What a job's host memory runs into first. */
#pragma once

#include "host/inspect.h"
#include "monitor/tick.h"

/* /dev/shm and the descriptors, as first and as last seen while shared memory grows. */
struct shm_watch {
    pid_t pid; /* 0 while there is nothing */
    struct shm_room first;
    struct shm_room last;
    double first_shmem_bytes;
    double last_shmem_bytes;
};

void shm_watch_add(struct shm_watch *watch, pid_t pid, const struct shm_room *room,
                   double shmem_bytes);

/* The size of /dev/shm or the descriptor limit, if the growth is using them up. */
struct limit limit_of_shm(const struct shm_watch *watch);

/* The tightest of the cgroups above `pid`. */
struct limit limit_of_cgroups(const struct tick *tick, pid_t pid);

/* For a subject that has `bytes` now. */
struct limit limit_of_node(const struct tick *tick, double bytes);
