/* The things besides memory that a job can run out of, each measured against its own limit. */
#pragma once

#include <sys/types.h>

#include "model/job.h"

enum gauge_kind {
    GAUGE_DESCRIPTORS,
    GAUGE_MAPPINGS,
    GAUGE_ADDRESS_SPACE,
    GAUGE_DATA,
    PROCESS_GAUGES, /* Each process has those above to itself */
    GAUGE_DEV_SHM = PROCESS_GAUGES,
    GAUGE_PIDS,
    GAUGE_COUNT,
};

/* In bytes, or a count. Either is NAN if it cannot be read, and `limit` INFINITY for none. */
struct gauge {
    double used;
    double limit;
};

#define UNKNOWN_GAUGE   ((struct gauge){NAN, NAN})
#define UNLIMITED_GAUGE ((struct gauge){0, INFINITY})

/* Of each kind, that of the process which is nearest to its limit. Zeroed has seen no process. */
struct fullest_gauges {
    struct gauge of[PROCESS_GAUGES];
    pid_t pids[PROCESS_GAUGES];
};

extern const enum limit_kind gauge_limit_kinds[GAUGE_COUNT];

/* From 0 to 1; NAN if unknown. */
static inline double gauge_share(struct gauge gauge)
{
    return isinf(gauge.limit) ? 0 : gauge.used / gauge.limit;
}

static inline bool gauge_is_in_bytes(enum gauge_kind kind)
{
    return kind == GAUGE_ADDRESS_SPACE || kind == GAUGE_DATA || kind == GAUGE_DEV_SHM;
}

/* A gauge that is known takes the place of one that is not. */
void fullest_gauges_add(struct fullest_gauges *fullest, pid_t pid,
                        const struct gauge gauges[PROCESS_GAUGES]);
