/* What a job's host memory runs into first. */
#pragma once

#include "monitor/jobs.h"

/* /dev/shm and the descriptors, as first and as last seen while shared memory grows. */
struct shm_watch {
    pid_t pid; /* 0 while there is nothing */
    struct shm_room first;
    struct shm_room last;
    double first_shmem_bytes;
    double last_shmem_bytes;
};

/* Zeroed is new. */
struct job_limit {
    bool cgroup_read;
    struct limit cgroup; /* The tightest, as last read */
    struct shm_watch shm;
};

void shm_watch_add(struct shm_watch *watch, pid_t pid, const struct shm_room *room,
                   double shmem_bytes);

/* The limit that leaves the least room. The cgroups that count are those above `pid`. */
struct limit job_limit_find(struct job_limit *limit, const struct jobs *jobs, const struct job *job,
                            pid_t pid, const struct series_view *host);
