/* How a watch ended. */
#pragma once

#include "model/explanation.h"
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

/* What the kernel says of a process that has ended. */
struct ending {
    int status;                 /* -1 if it is unknown, or a signal ended it */
    int signal;                 /* 0 if that is unknown, or it exited */
    double peak_resident_bytes; /* Of it or of any one child that it waited for; NAN if unknown */
};

#define UNKNOWN_ENDING ((struct ending){-1, 0, NAN})

/* When the summary's explanation was made, on the watch's clock. */
struct explained {
    double from_seconds, to_seconds;
    bool is_stale;       /* That rise has ended since, or a later run found nothing */
    const char *problem; /* Why there is none, though the job gave cause for one; or NULL */
};

/* All that it points to is borrowed. */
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
    bool node_had_kill; /* Without probes: the kernel killed some process for lack of memory at the
                           end */
    double peak_bytes;  /* Of host memory */
    struct ending ending;
    const struct explanation *explanation; /* NULL for none */
    struct explained explained;
    const char *next_step; /* A sentence, or NULL */
};

/* Whether it ended by a signal or with a status other than 0, or lost a process for lack of memory.
 */
bool summary_is_failure(const struct summary *summary);

/* The limit that it was at risk of reaching, or else the one that it had used most of. */
struct limit summary_nearest_limit(const struct summary *summary);

struct rise {
    double bytes, seconds; /* NAN with fewer than two samples */
};

/* Over the last third of its samples, but from 5 to 30 s where there are that many. */
struct rise series_latest_rise(const struct series_view *series);

/* The watched tree in a snapshot: one with nothing known, if it has gone. */
const struct job_view *watched_job(const struct snapshot *snapshot);

/* Its latest out-of-memory error on a GPU, or one whose count is 0. */
const struct gpu_oom *watched_gpu_oom(const struct snapshot *snapshot);
