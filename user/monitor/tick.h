/* What every step of one tick needs to know. Private to this folder. */
#pragma once

#include "host/cgroup.h"
#include "host/node.h"
#include "monitor/monitor.h"

struct tick {
    uint64_t number; /* From 1 */
    double seconds;  /* On the monitor's clock */
    double boot_seconds;
    double wall_seconds;
    struct node_memory node;
    const struct monitor_options *options;
    struct cgroup_mount cgroups;
    struct saved *inherited; /* For the first minute */
    struct worker *inspector;
    unsigned int inspectors_replaced;
    double dropped[DROP_COUNT];
};

/* True once in `period` ticks, at a different tick for each `phase`, to spread slow chores. */
static inline bool tick_is_turn(const struct tick *tick, uint64_t period, uint64_t phase)
{
    return (tick->number + phase) % period == 0;
}
