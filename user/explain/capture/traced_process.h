/* One program in one process, and the evidence gathered on it. */
#pragma once

#include "explain/capture/enlargements.h"
#include "explain/capture/gpu_mappings.h"
#include "explain/capture/stacks.h"
#include "explain/capture/traced_pool.h"
#include "explain/python/interpreter.h"

struct fault {
    uint64_t page; /* Its address */
    struct explain_trace trace;
    uint32_t ms;
    bool was_present;
};

/* The hit of a watchpoint. */
struct write {
    uint64_t address, value;
    struct explain_trace trace;
};

struct level {
    double seconds, bytes;
};

struct old_free {
    uint64_t bytes;
    double count;
};

/* Times are on the tracer's clock. */
struct traced_process {
    struct target target;
    int slot; /* Negative until the probes know it */
    int inspections;
    bool ended;
    bool lacks_openat2; /* So none of its files can be opened by its path */
    double born_seconds;
    double began_seconds, latest_seconds; /* Of following it */
    double import_seconds; /* When it last took a page to import a module; 0 if never */
    int64_t first_modules,
        modules; /* How many it had imported at its first sample and its latest */
    enum interpreter_status interpreter;
    struct python python;
    bool role_is_read;
    char *role;
    struct allocators allocators;
    struct stacks *stacks;
    ARRAY_OF(struct level) footprints;
    ARRAY_OF(struct level) thread_counts;
    ARRAY_OF(struct level) cpu_times;
    unsigned int runnable_samples; /* In a row, up to the latest */
    ARRAY_OF(struct fault) faults;
    struct mappings mappings;
    struct gpu_mappings gpu;
    struct traced_pool pool;
    struct enlargements enlargements;
    ARRAY_OF(struct write) writes;
    bool heap_considered;
    bool burst_considered;
    bool burst_left_to_siblings;   /* A forked worker, past the limit on bursts */
    struct burst *burst;           /* While it runs */
    struct tensor_probes *tensors; /* NULL unless the burst may use them */
    struct burst_result burst_result;
    uint64_t operator_news;
    ARRAY_OF(struct explain_block) blocks;
    ARRAY_OF(struct old_free) old_frees;
};

static inline pid_t traced_pid(const struct traced_process *process)
{
    return process->target.reading.id.pid;
}

/* As target_open(). */
int traced_open(struct traced_process **out, const struct process_reading *reading, int memory_fd,
                struct parsers *parsers);
void traced_close(struct traced_process *process);

/* Finds its interpreter and allocators, and gives it a slot, unless it is still starting. */
int traced_inspect(struct traced_process *process, struct tracer *tracer);

/* Reads its regions again, for the libraries that it has loaded since. */
void traced_refresh(struct traced_process *process, struct tracer *tracer);

/* Notes its footprint, or that it has ended. */
void traced_sample(struct traced_process *process, struct tracer *tracer);

/* Sets the allocators in `options` itself. */
void traced_start_burst(struct traced_process *process, struct burst_options options,
                        bool job_is_busy);

/* Makes its bursts end soon, without waiting. */
void traced_cancel_bursts(struct traced_process *process);

/* Notes what is resident in the mappings that mremap may move, if that is not yet known. */
void traced_measure_remapped(struct traced_process *process);

void traced_take_record(struct traced_process *process, const struct explain_header *record);

/* "rank 3" or the like, which the caller frees; or NULL. */
char *traced_role(struct traced_process *process);
