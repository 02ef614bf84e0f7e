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

struct sensors;
struct bpf_program;

struct sensors_options {
    bool passive; /* Load no allocator programs */
    /* Gets each record from the ring, during sensors_drain(). */
    void (*on_record)(void *context, const struct explain_header *record);
    void *context;
};

/* Returns 0 or a negative errno. */
int sensors_open(struct sensors **out, const struct sensors_options *options);
void sensors_close(struct sensors *sensors);

/* Takes the passive hooks off. What they recorded can still be drained. */
void sensors_stop(struct sensors *sensors);

/* Seconds on the clock of the records. */
double sensors_seconds(const struct sensors *sensors);

/* Returns the process's slot, or a negative errno. `runtime` may have no layout. */
int sensors_add_process(struct sensors *sensors, pid_t pid, const struct python_runtime *runtime);
void sensors_remove_process(struct sensors *sensors, pid_t pid);
void sensors_mark_code(struct sensors *sensors, uint64_t start, uint64_t end);

/* Also samples fewer faults from now on, if there have been too many. */
void sensors_drain(struct sensors *sensors);

struct sensors_status {
    bool sees_faults;
    bool multi_links;         /* The allocator programs were loaded for uprobe_multi */
    unsigned int fault_shift; /* One page in 2 to this power is sampled */
    uint64_t events_dropped, stacks_dropped, blocks_dropped;
};

/* These three are safe from any thread. */
struct sensors_status sensors_status(const struct sensors *sensors);
volatile struct explain_slot *sensors_slot(struct sensors *sensors, int slot);
struct bpf_program *sensors_program(struct sensors *sensors, enum hook hook);

struct block_visitor {
    void (*block)(void *context, uint64_t slot, const struct explain_block *block);
    void (*old_frees)(void *context, uint64_t slot, uint64_t bytes, int64_t count);
    void *context;
};

/* The blocks that are live, and the older ones that were freed, once every burst is over. */
void sensors_read_blocks(struct sensors *sensors, const struct block_visitor *visitor);
