/* What the probes of `explain` share with user space. */
#pragma once

#include "bpf/common/uvm_event.h"

#define EXPLAIN_MAX_PROCESSES     512
#define EXPLAIN_MAX_BLOCKS        (256 * 1024)
#define EXPLAIN_MAX_TRACES        (128 * 1024)
#define EXPLAIN_MAX_NATIVE_STACKS 20000
#define EXPLAIN_MAX_PYTHON_DEPTH  128
#define EXPLAIN_RING_BYTES        (32 * 1024 * 1024)
#define EXPLAIN_STACK_CHUNK       4096
#define EXPLAIN_STACK_CHUNKS      8
#define EXPLAIN_LARGE_BLOCK       16384
#define EXPLAIN_REGISTERS         36 /* Words at the start of the kernel's pt_regs */

/* arm64 signs a return address in the bits above these. */
#define EXPLAIN_ADDRESS_MASK ((1ULL << 48) - 1)

/* Code is known in granules of 64 KiB. A table, by the low bits of a granule, holds its number. */
#define EXPLAIN_CODE_SHIFT    16
#define EXPLAIN_CODE_GRANULES 65536

/* The way from an interpreter to its frames. All but `threads` are offsets. */
struct explain_python {
    __u64 threads; /* Where the pointer to the first thread state is; 0 if there is no Python */
    __u16 thread_next;
    __u16 thread_id;
    __u16 thread_frame;
    __s16 cframe_frame; /* Negative where thread_frame points straight at the frame */
    __u16 frame_previous;
    __u16 frame_code;
    __u16 frame_position;
    __u16 position_bytes;
};

enum explain_phase {
    EXPLAIN_IDLE,
    EXPLAIN_RECORDING_NEW, /* For a GPU's pool only: older blocks' frees are not counted yet */
    EXPLAIN_RECORDING,
    EXPLAIN_WATCHING_FREES,
};

/* A process has a slot, which is never used again: after exec it gets another. */
struct explain_slot {
    struct explain_python python;
    __u32 phase;
    __u32 has_chunk_headers; /* glibc's malloc is the only one */
    __u32 is_sliced; /* Its old frees are then all that was freed, less all that was allocated */
    __u64 allocations;
    __u64 frees;
    __u64 operator_news;
    __u64 forks;
    __u64 timed_allocations; /* Those that the two sums below are of */
    __u64 trap_ns;           /* From the probe on entry to the one on return */
    __u64 work_ns;           /* In the one on return, mostly to read the stack */
    __u32 pool_phase;        /* This and the rest are of the probe on the GPU's allocator */
    __u64 pool_hits;
    __u64 pool_work_ns;
} __attribute__((aligned(64)));

/* Hashes that stand for a stack. Each is sent with its frames once. */
struct explain_trace {
    __u64 python; /* 0 if the thread has no Python frame */
    __u64 native;
    __u64 pc; /* Inside the instruction that faulted or made the call */
};

struct explain_trace_state {
    __u32 sent;
    __u32 live_since_ms;
    __s64 live_blocks;
    __u64 largest_bytes;
    __u64 not_larger; /* Large blocks that set no record */
};

/* In the two keys' `slot`, the bits from here up are 0 for malloc, or 1 + the index of a GPU. */
#define EXPLAIN_POOL_SHIFT 16

struct explain_block_key {
    __u64 address;
    __u64 slot;
};

enum explain_block_state {
    EXPLAIN_BLOCK_LIVE,
    EXPLAIN_BLOCK_OUTGROWN, /* Still growing after the recording, to an address that is not known */
    EXPLAIN_BLOCK_OLD,      /* Older than the recording and freed; its next use tells its size */
};

/* Times are milliseconds since the probes were loaded. */
struct explain_block {
    struct explain_trace trace;
    __u64 bytes;
    __u64 inherited_bytes; /* What it had before the recording, if it came from realloc */
    __u32 first_ms;
    __u32 last_ms; /* Of the latest realloc */
    __u32 state;
    __u32 is_borrowed; /* Its Python frames are the main thread's, since its own had none */
};

struct explain_old_key {
    __u64 bytes;
    __u64 slot;
};

enum explain_kind {
    EXPLAIN_FAULT,
    EXPLAIN_MMAP,
    EXPLAIN_MUNMAP,
    EXPLAIN_MREMAP,
    EXPLAIN_UVM,
    EXPLAIN_PYTHON_STACK,
    EXPLAIN_NATIVE_STACK,
    EXPLAIN_WRITE,   /* A watchpoint's hit, with the word's value in `length` */
    EXPLAIN_LARGER,  /* A block larger than all before it; `flags` counts those that were not */
    EXPLAIN_GPU_OOM, /* `flags` is as a block's `is_borrowed` */
    EXPLAIN_EXIT,    /* With the wait status in `flags` */
};

enum { EXPLAIN_FAULT_PRESENT = 1 };
enum { EXPLAIN_WRITE_IS_AHEAD = 1 }; /* The value is still the old one */
enum {
    EXPLAIN_MAP_WRITABLE = 1,
    EXPLAIN_MAP_SHARED = 2,
    EXPLAIN_MAP_ANONYMOUS = 4,
    EXPLAIN_MAP_MANAGED = 8, /* Of the UVM device */
};

/* Begins every record in the ring. */
struct explain_header {
    __u16 kind;
    __u16 slot;
    __u32 ms;
    struct explain_trace trace;
};

struct explain_event {
    struct explain_header header;
    union {
        struct {
            __u64 address;
            __u64 length;
            __u64 old_address;
            __u64 old_length;
            __u64 flags;
        };
        struct uvm_event uvm;
        struct {
            __u64 asked_bytes;
            __u64 allocated_bytes;
            __u64 reserved_bytes;
            __u64 device;
        } oom;
    };
};

struct explain_python_frame {
    __u64 code;
    __u64 position;
};

struct explain_python_stack {
    struct explain_header header;
    __u64 depth;
    struct explain_python_frame frames[EXPLAIN_MAX_PYTHON_DEPTH];
};

struct explain_native_stack {
    struct explain_header header;
    __u64 registers[EXPLAIN_REGISTERS];
    __u64 address; /* Of memory[0] */
    __u64 size;
    __u64 on_worker_thread;
    __u64 hidden_at;   /* The stack pointer at the entry of a call with a return probe, or 0 */
    __u64 hidden_word; /* That call's return address */
    __u64 hidden_by;   /* What the probe has put in its place; on arm64 only */
    __u8 memory[EXPLAIN_STACK_CHUNKS * EXPLAIN_STACK_CHUNK];
};

/* Faults are sampled by page, so that a later fault on a page replaces the earlier one. */
static inline int explain_samples_page(__u64 address, __u32 shift)
{
    __u64 hash = (address >> 12) * 0x9e3779b97f4a7c15ULL;

    hash = (hash ^ hash >> 32) * 0xd6e8feb86659fd93ULL;
    return (hash >> 40 & ((1ULL << shift) - 1)) == 0;
}
