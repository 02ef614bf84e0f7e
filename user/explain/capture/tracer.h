/* Loads explain's BPF programs and reads their maps. They all go when this process does. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/array.h"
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
    HOOK_POOL_BLOCK, /* This and the next are for the GPU's allocator */
    HOOK_POOL_OOM,
    HOOK_TENSOR_NEW, /* And these for PyTorch's on the host */
    HOOK_TENSOR_DELETE,
    HOOK_COUNT,
};

#define MALLOC_HOOKS HOOK_POOL_BLOCK /* How many there are */

enum tracer_mode {
    TRACER_FULL,
    TRACER_PASSIVE,  /* No allocator programs */
    TRACER_GPU_OOMS, /* HOOK_POOL_OOM and exits, and nothing else */
    TRACER_NONE,     /* Only the clock and the slots' numbers, for a user who may load nothing */
};

struct tracer;
struct bpf_program;

struct tracer_options {
    enum tracer_mode mode;
    bool plain_links; /* Even where the kernel has uprobe_multi */
    /* Gets each record from the ring, during tracer_drain(). */
    void (*on_record)(void *context, const struct explain_header *record);
    void *context;
};

/* Returns 0 or a negative errno. */
int tracer_open(struct tracer **out, const struct tracer_options *options);
void tracer_close(struct tracer *tracer);

/* Takes the passive hooks off. What they recorded can still be drained. */
void tracer_stop(struct tracer *tracer);

/* Seconds on the clock of the records. */
double tracer_seconds(const struct tracer *tracer);

/* Returns the process's slot, or a negative errno. `runtime` may have no layout. */
int tracer_add_process(struct tracer *tracer, pid_t pid, const struct python_runtime *runtime);

/* The same with a slot of the caller's choice, for TRACER_GPU_OOMS, where slots can be reused. */
int tracer_put_process(struct tracer *tracer, int slot, pid_t pid,
                       const struct python_runtime *runtime);
void tracer_remove_process(struct tracer *tracer, pid_t pid);
void tracer_mark_code(struct tracer *tracer, uint64_t start, uint64_t end);

/* Also samples fewer faults from now on, if there have been too many. */
void tracer_drain(struct tracer *tracer);

/* It can be read when a record should not wait for the next drain. */
int tracer_wakeup_fd(const struct tracer *tracer);

/* -1 without probes. */
int tracer_watchpoint_program_fd(const struct tracer *tracer);

struct tracer_status {
    bool has_probes;
    bool sees_faults;
    bool multi_links;         /* The allocator programs were loaded for uprobe_multi */
    unsigned int fault_shift; /* One page in 2 to this power is sampled */
    uint64_t events_dropped, stacks_dropped, blocks_dropped;
};

/* These three are safe from any thread. */
struct tracer_status tracer_status(const struct tracer *tracer);
volatile struct explain_slot *tracer_slot(struct tracer *tracer, int slot);
struct bpf_program *tracer_program(struct tracer *tracer, enum hook hook);

struct recorded_block {
    struct explain_block_key key;
    struct explain_block block;
};

struct recorded_blocks {
    ARRAY_OF(struct recorded_block);
};

/* These three are safe from any thread too, while that slot's probes record nothing. */
void tracer_list_blocks(struct tracer *tracer, int slot, struct recorded_blocks *on_host);
void tracer_forget_block(struct tracer *tracer, const struct recorded_block *recorded);
void tracer_forget_blocks(struct tracer *tracer, int slot, bool on_gpus); /* And its old frees */

/* From any thread: those of one size so far. In slices, that is all frees less all allocations. */
int64_t tracer_old_frees(const struct tracer *tracer, int slot, uint64_t bytes);

struct block_visitor {
    /* `slot` is that of the key, with a GPU in its upper bits. */
    void (*block)(void *context, uint64_t slot, const struct explain_block *block);
    void (*old_frees)(void *context, uint64_t slot, uint64_t bytes, int64_t count);
    void *context;
};

/* The live blocks and the counts of old frees, once every burst is over. */
void tracer_read_blocks(struct tracer *tracer, const struct block_visitor *visitor);
