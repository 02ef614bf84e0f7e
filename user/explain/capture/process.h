/* One program in one process, and the evidence gathered on it. */
#pragma once

#include "explain/capture/burst.h"
#include "explain/capture/gpu_mappings.h"
#include "explain/capture/stacks.h"
#include "explain/python/interpreter.h"

struct fault {
    uint64_t page; /* Its address */
    struct explain_trace trace;
    uint32_t ms;
    bool was_present;
};

struct level {
    double seconds, bytes;
};

struct old_free {
    uint64_t bytes;
    double count;
};

/* Times are on the sensors' clock. */
struct process {
    struct target target;
    int slot; /* Negative until the probes know it */
    int inspections;
    bool ended;
    double born_seconds;
    double began_seconds, latest_seconds; /* Of following it */
    double import_seconds; /* When it last took a page to import a module; 0 if never */
    enum interpreter_status interpreter;
    struct python python;
    struct allocators allocators;
    struct stacks *stacks;
    ARRAY_OF(struct level) footprints;
    ARRAY_OF(struct fault) faults;
    struct mappings mappings;
    struct gpu_mappings gpu;
    bool burst_considered;
    struct burst *burst; /* While it runs */
    struct burst_result burst_result;
    uint64_t operator_news;
    ARRAY_OF(struct explain_block) blocks;
    ARRAY_OF(struct old_free) old_frees;
};

static inline pid_t process_pid(const struct process *process)
{
    return process->target.reading.id.pid;
}

/* Returns 0 or a negative errno. */
int process_open(struct process **out, const struct process_reading *reading);
void process_close(struct process *process);

/* Finds its interpreter and allocators, and gives it a slot, unless it is still starting. */
int process_inspect(struct process *process, struct sensors *sensors);

/* Reads its regions again, for the libraries that it has loaded since. */
void process_refresh(struct process *process, struct sensors *sensors);

/* Notes its footprint, or that it has ended. */
void process_sample(struct process *process, struct sensors *sensors);

/* Notes what is resident in the mappings that mremap may move, if that is not yet known. */
void process_measure_remapped(struct process *process);

void process_take_record(struct process *process, const struct explain_header *record);
