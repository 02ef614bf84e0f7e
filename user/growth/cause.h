/* Why a job's host memory grows, from how its parts have changed. Pure. */
#pragma once

#include <stdint.h>

#include "model/finding.h"

/* What a footprint is made of, at one moment. */
struct parts {
    double seconds;
    double footprint_bytes;
    double shmem_bytes;
    double slab_bytes;         /* For the node only */
    double summed_anon_bytes;  /* Over the processes, counting inherited pages again and again */
    double largest_anon_bytes; /* Of any one process */
    double mapped_shmem_bytes; /* Summed likewise */
    double brk_bytes;          /* NAN without probes */
    double processes;
    double threads;
};

#define PARTS_LEVELS 20

/* Level n keeps the last two of every 2^n-th sample, so each age has one near. Zeroed is empty. */
struct parts_history {
    uint64_t count;
    struct parts levels[PARTS_LEVELS][2];
};

void parts_history_add(struct parts_history *history, const struct parts *parts);

/* For a growing trend. Fills in all but the process; CAUSE_NONE if this moment cannot tell. */
struct finding cause_find(const struct parts_history *history, const struct trend *trend);
