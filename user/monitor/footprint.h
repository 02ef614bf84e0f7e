/*
 * A job's host memory, with each shared page counted once and no page cache.
 *
 * A job with a cgroup to itself has that in memory.stat. For the others, each tick adds up the
 * processes' RSS, less what forked ones have inherited and, by the fault probe, not yet copied.
 * Now and then smaps_rollup gives the true overlap, and the difference is kept as a correction.
 * So there is one method throughout, which only gets more exact where measuring is affordable.
 */
#pragma once

#include "growth/cause.h"
#include "monitor/jobs.h"

/* The cheap signs that sharing has changed, and the estimate that went with them. */
struct sharing_signs {
    uint64_t forked_members; /* A hash of who they are */
    double faults;
    double mapped_shmem_bytes;
    struct sharing estimate;
};

/* Zeroed is new. */
struct footprint {
    struct host_memory memory;
    struct parts parts;
    bool estimated;

    bool shares;     /* Its processes may have pages in common */
    bool measurable; /* None is too large to read */
    bool measured;
    struct sharing_signs now;
    struct sharing_signs asked;
    struct sharing correction;
    double next_measure_seconds;
};

/* Sets `memory`, `parts` and `estimated`. */
void footprint_update(struct footprint *footprint, const struct jobs *jobs, struct job *job);

bool footprint_wants_measuring(const struct footprint *footprint, const struct tick *tick);

/* Call when an inspection is sent to measure it. */
void footprint_note_asked(struct footprint *footprint);

/* Call after footprint_update(). `sharing_jobs` is how many jobs split the budget for measuring. */
void footprint_take_answer(struct footprint *footprint, const struct jobs *jobs,
                           const struct inspection *inspection, size_t sharing_jobs);

/* What another run needs to carry on at the same level: it has not seen the workers' copies. */
struct sharing_memo {
    uint64_t forked_members;
    struct sharing sharing;
};

struct sharing_memo footprint_memo(const struct footprint *footprint);

/* Call after footprint_update(). */
void footprint_recall(struct footprint *footprint, const struct sharing_memo *memo);
