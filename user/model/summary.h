/* How a watch ended. */
#pragma once

#include "model/snapshot.h"

/* A rise between two samples that is too fast for any trend. */
struct jump {
    enum signal signal;
    char device[DEVICE_SIZE];
    double bytes; /* 0 if there was none */
    double seconds;
    double used_bytes; /* Afterwards; of a GPU, by everyone */
    double limit_bytes;
};

#define WATCHED_EPISODES 100 /* A summary has this many at most */

/* A stretch of growth or risk, on the watch's clock. */
struct watched_episode {
    double detected_boot_seconds; /* Identifies it */
    struct verdict verdict;       /* As it last stood while growing or at risk */
    char device[DEVICE_SIZE];
    enum limit_kind limit_kind;
    double since_seconds;
    double detected_seconds;
    double warned_seconds; /* NAN if it was never at risk */
    double ended_seconds;  /* NAN if it lasts to the end */
};

/* The snapshots and the episodes are borrowed. */
struct summary {
    pid_t pid;
    const struct snapshot *last;    /* For the time, the events and the sources */
    const struct snapshot *settled; /* The last before the target began to exit */
    const struct job_view *job;     /* The tree in `settled` */
    struct jump jump;               /* One in the last moments */
    double other_shmem_bytes; /* The node's rise in shared memory that the tree does not map */
    ARRAY_OF(const struct watched_episode) episodes; /* The last ones, oldest first */
    size_t episodes_dropped;
    bool exited;
    bool oom_killed;
};

/* The watched tree in a snapshot: one with nothing known, if it has gone. */
const struct job_view *watched_job(const struct snapshot *snapshot);

/* Its latest out-of-memory error on a GPU, or one whose count is 0. */
const struct gpu_oom *watched_gpu_oom(const struct snapshot *snapshot);
