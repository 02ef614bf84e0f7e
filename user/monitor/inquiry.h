/* Slow questions about one job, answered on another thread and picked up at a later tick. */
#pragma once

#include "host/inspect.h"
#include "monitor/tick.h"

struct inquiry {
    /* The questions. A PID or a count of 0 leaves one out. */
    struct job_key job;
    pid_t describe_pid;
    pid_t shm_room_pid;
    size_t sharer_count;

    /* The answers. */
    struct job_description description;
    struct shm_room shm_room;
    int sharing_error;
    struct sharing sharing; /* Summed over the sharers */
    double cpu_seconds;     /* That took, in all */
    double longest_seconds; /* And for any one process */

    unsigned int inspector; /* Which one has it */
    atomic_bool begun;
    atomic_bool let_go; /* By one of the two threads; the second frees it */
    pid_t sharers[];
};

struct worker *inspector_new(void);

/* One process can block the thread for good, so a stuck one is left behind, a few times over. */
void inspector_replace_if_stuck(struct tick *tick);

/* Zeroed, with room for that many sharers; NULL when out of memory. */
struct inquiry *inquiry_new(size_t max_sharers);

/* Returns the inquiry, or NULL after freeing it if the queue is full. */
struct inquiry *inquiry_submit(struct tick *tick, struct inquiry *inquiry);

bool inquiry_is_answered(struct inquiry *inquiry);

/* It waits behind another that is stuck, and should be asked anew. */
bool inquiry_is_stranded(struct inquiry *inquiry, const struct tick *tick);

/* Gives up a submitted inquiry, answered or not. Takes NULL too. */
void inquiry_release(struct inquiry *inquiry);
