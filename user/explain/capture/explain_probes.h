/* Loads explain's BPF programs and reads their maps. They all go when this process does. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "bpf/explain/records.h"
#include "explain/python/objects.h"

/* The allocator programs. Those before HOOK_REALLOC are needed only while recording. */
enum hook {
    HOOK_MALLOC,
    HOOK_CALLOC,
    HOOK_ALIGNED_ALLOC,
    HOOK_POSIX_MEMALIGN,
    HOOK_OPERATOR_NEW,
    HOOK_RETURN,
    HOOK_REALLOC,
    HOOK_FREE,
    HOOK_COUNT,
};

struct explain_probes;
struct bpf_program;

struct explain_probes_options {
    bool passive; /* Load no allocator programs */
    /* Gets each record from the ring, during explain_probes_drain(). */
    void (*on_record)(void *context, const struct explain_header *record);
    void *context;
};

/* Returns 0 or a negative errno. */
int explain_probes_open(struct explain_probes **out, const struct explain_probes_options *options);
void explain_probes_close(struct explain_probes *probes);

/* Takes the passive hooks off. What they recorded can still be drained. */
void explain_probes_stop(struct explain_probes *probes);

/* Seconds on the clock of the records. */
double explain_probes_seconds(const struct explain_probes *probes);

/* Returns the process's slot, or a negative errno. `runtime` may have no layout. */
int explain_probes_add_process(struct explain_probes *probes, pid_t pid,
                               const struct python_runtime *runtime);
void explain_probes_remove_process(struct explain_probes *probes, pid_t pid);
void explain_probes_mark_code(struct explain_probes *probes, uint64_t start, uint64_t end);

/* Also samples fewer faults from now on, if there have been too many. */
void explain_probes_drain(struct explain_probes *probes);

struct explain_probes_status {
    bool sees_faults;
    bool multi_links;         /* The allocator programs were loaded for uprobe_multi */
    unsigned int fault_shift; /* One page in 2 to this power is sampled */
    uint64_t events_dropped, stacks_dropped, blocks_dropped;
};

/* These three are safe from any thread. */
struct explain_probes_status explain_probes_status(const struct explain_probes *probes);
volatile struct explain_slot *explain_probes_slot(struct explain_probes *probes, int slot);
struct bpf_program *explain_probes_program(struct explain_probes *probes, enum hook hook);

struct block_visitor {
    void (*block)(void *context, uint64_t slot, const struct explain_block *block);
    void (*old_frees)(void *context, uint64_t slot, uint64_t bytes, int64_t count);
    void *context;
};

/* The blocks that are live, and the older ones that were freed, once every burst is over. */
void explain_probes_read_blocks(struct explain_probes *probes, const struct block_visitor *visitor);
