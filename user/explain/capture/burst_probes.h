/* The allocator probes of one burst: what they go on, and what they have cost the target. */
#pragma once

#include <stdatomic.h>

#include "explain/capture/allocators.h"
#include "explain/capture/pool_probe.h"

struct tensor_probes {
    struct pool_probe on_new, on_delete;
};

/* What the pointers lead to is borrowed until the burst is finished. Times are the tracer's. */
struct burst_options {
    struct tracer *tracer;
    const struct target *target;
    const struct allocators *allocators;
    const struct tensor_probes *tensors; /* With `allocators`, if the process has PyTorch */
    const struct pool_probe *pool;       /* In place of those two */
    pid_t pid;                           /* Or, with plain links, any thread that is still there */
    int slot;
    double share; /* Of a whole process's budgets */
    double began_seconds, run_seconds;
};

/* What the burst's thread is told while it runs. */
struct burst_signals {
    atomic_bool cancelled;
    atomic_bool job_is_busy;
    _Atomic double growth_bytes_per_second; /* By the cheap evidence; 0 if that shows none */
    _Atomic double record_until_seconds;
};

struct burst_hits {
    uint64_t allocations, frees, pool_hits, pool_work_ns;
};

/* The caller sets the first, and zeroes the rest. */
struct burst_probes {
    struct burst_options options;
    struct burst_signals signals;
    bool on_tensors; /* On PyTorch's allocator for the host, in place of malloc */
    struct uprobes recording, watching;
    uint64_t forks_before;
};

/* Returns 0 or a negative errno. Detach them in either case. */
int burst_probes_attach(struct burst_probes *probes);
void burst_probes_detach(struct burst_probes *probes);

volatile struct explain_slot *burst_probes_slot(const struct burst_probes *probes);
void burst_probes_set_phase(struct burst_probes *probes, enum explain_phase phase);

struct burst_hits burst_probes_hits(const struct burst_probes *probes);
double burst_probes_cost_seconds(const struct burst_probes *probes, struct burst_hits since);

/* A child's traps cannot be counted or budgeted, so a fork since they were attached ends them. */
bool burst_probes_saw_fork(const struct burst_probes *probes);

/* The target's, or NAN. */
double burst_probes_footprint(const struct burst_probes *probes);

/* Removes all that they have recorded, once they are off. */
void burst_probes_forget(const struct burst_probes *probes);
