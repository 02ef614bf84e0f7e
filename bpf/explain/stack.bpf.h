/*
 * Gives each stack a hash, cheaply, and sends its frames the first time only. Python frames are
 * read here. A native stack is sent as raw memory, for user space to unwind without frame pointers.
 */
#pragma once

#include "bpf/common/hash.bpf.h"
#include "bpf/explain/state.bpf.h"
#include "vmlinux/explain.h"

#define MAX_PYTHON_THREADS 256
#define SEARCH_PAUSE_MS    10
#define HASHED_WORDS       8 /* At a time */
#define HASHED_READS       4

/* By either hash of a trace. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, EXPLAIN_MAX_TRACES);
    __type(key, __u64);
    __type(value, struct explain_trace_state);
} traces SEC(".maps");

/* What the last search of the interpreter's threads found for one thread. */
struct thread_search {
    __u64 state; /* Its PyThreadState, or 0 if it had none */
    __u64 first; /* The list's first entry, in front of which new ones go */
    __u64 ms;
};

struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 8192);
    __type(key, __u32);
    __type(value, struct thread_search);
} thread_searches SEC(".maps");

/* Between an allocator's entry and its return. */
struct pending_call {
    __u64 bytes; /* 0 if there is no call */
    __u64 sp;
    __u64 return_address; /* Which the return probe has replaced on the stack */
    __u64 result_address;
    __u64 inherited_bytes;
    __u64 entered_ns;
    __u32 first_ms;
    __u32 is_resize;
};

/* By thread. Where one entry point calls another, the outer call stands for both. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 8192);
    __type(key, __u32);
    __type(value, struct pending_call);
} pending_calls SEC(".maps");

__u64 native_stacks_sent;

#if defined(__TARGET_ARCH_x86)
#define THREAD_POINTER           thread.fsbase
#define RETURN_ADDRESS(regs)     read_word(PT_REGS_SP(regs))
#define WITHOUT_SIGNATURE(word)  (word)
#define RETURN_PROBE_ADDRESS(mm) ((void)(mm), 0)
#else
#define THREAD_POINTER           thread.uw.tp_value
#define RETURN_ADDRESS(regs)     PT_REGS_RET(regs)
#define WITHOUT_SIGNATURE(word)  ((word)&EXPLAIN_ADDRESS_MASK)
#define RETURN_PROBE_ADDRESS(mm) BPF_CORE_READ(mm, uprobes_state.xol_area, vaddr)
#endif

static __always_inline __u64 thread_pointer(void)
{
    struct task_struct___explain *task = (void *)bpf_get_current_task();

    return BPF_CORE_READ(task, THREAD_POINTER);
}

static __always_inline __u64 return_probe_address(void)
{
    struct task_struct *task = (void *)bpf_get_current_task();
    struct mm_struct___explain *mm = (void *)BPF_CORE_READ(task, mm);

    return RETURN_PROBE_ADDRESS(mm);
}

/* Python's thread ID is pthread_self(), which lies at the thread pointer or just below it. */
static __always_inline bool is_own_state(const struct explain_python *python, __u64 state,
                                         __u64 pointer)
{
    return pointer - read_word(state + python->thread_id) < 4096;
}

static __always_inline __u64 top_frame(const struct explain_python *python, __u64 state)
{
    __u64 frame = read_word(state + python->thread_frame);

    return python->cframe_frame < 0 ? frame : read_word(frame + python->cframe_frame);
}

/* The functions that loop are global, so that the verifier checks each only once. */
__noinline __u64 current_python_frame(__u64 slot)
{
    const struct explain_python *python = &slot_at(slot)->python;
    __u32 tid = (__u32)bpf_get_current_pid_tgid();

    if (!python->threads)
        return 0;

    struct thread_search *known = bpf_map_lookup_elem(&thread_searches, &tid);
    __u64 pointer = thread_pointer();

    if (known && known->state && is_own_state(python, known->state, pointer)) {
        __u64 frame = top_frame(python, known->state);

        if (frame)
            return frame;
    }

    struct thread_search search = {.first = read_word(python->threads), .ms = now_ms()};
    __u64 state = search.first;

    /* A library's own threads run no Python, and must not pay for the whole list at each hit. */
    if (known && known->first == state && search.ms - known->ms < SEARCH_PAUSE_MS &&
        !is_own_state(python, state, pointer))
        return 0;
    for (int i = 0; i < MAX_PYTHON_THREADS && state; i++) {
        if (is_own_state(python, state, pointer)) {
            search.state = state;
            break;
        }
        state = read_word(state + python->thread_next);
    }
    if (known)
        *known = search;
    else
        bpf_map_update_elem(&thread_searches, &tid, &search, BPF_ANY);
    return search.state ? top_frame(python, search.state) : 0;
}

/* The main thread's state is the oldest, and so the last. */
__noinline __u64 main_python_frame(__u64 slot)
{
    const struct explain_python *python = &slot_at(slot)->python;
    __u64 state = read_word(python->threads);

    for (int i = 0; i < MAX_PYTHON_THREADS && state; i++) {
        __u64 next = read_word(state + python->thread_next);

        if (!next)
            return top_frame(python, state);
        state = next;
    }
    return 0;
}

/* Returns the caller's frame. */
static __always_inline __u64 read_python_frame(const struct explain_python *python, __u64 frame,
                                               struct explain_python_frame *out)
{
    __u64 unused_bits = (64 - 8 * python->position_bytes) & 63;

    out->code = read_word(frame + python->frame_code);
    out->position = read_word(frame + python->frame_position) << unused_bits >> unused_bits;
    return read_word(frame + python->frame_previous);
}

__noinline __u64 hash_python_stack(__u64 slot, __u64 frame)
{
    const struct explain_python *python = &slot_at(slot)->python;
    struct explain_python_frame read;
    __u64 hash = slot + 1;

    for (int i = 0; i < EXPLAIN_MAX_PYTHON_DEPTH && frame; i++) {
        frame = read_python_frame(python, frame, &read);
        hash = mix(mix(hash, read.code), read.position);
    }
    return hash | 1;
}

__noinline int send_python_stack(__u64 slot, __u64 frame, __u64 hash)
{
    const struct explain_python *python = &slot_at(slot)->python;
    struct explain_python_stack *stack = bpf_ringbuf_reserve(&ring, sizeof(*stack), 0);

    if (!stack)
        return 0;
    stack->header.kind = EXPLAIN_PYTHON_STACK;
    stack->header.slot = (__u16)slot;
    stack->header.trace.python = hash;
    stack->depth = 0;
    for (int i = 0; i < EXPLAIN_MAX_PYTHON_DEPTH && frame; i++) {
        frame = read_python_frame(python, frame, &stack->frames[i]);
        stack->depth = i + 1;
    }
    bpf_ringbuf_submit(stack, BPF_RB_NO_WAKEUP);
    return 1;
}

/* Sends its frames anew, and wakes user space: a notebook cell's code is freed in milliseconds. */
static __always_inline void send_rare_event(struct explain_event *event, __u64 frame)
{
    __u64 hash = mix(event->address, bpf_ktime_get_ns()) | 1;

    if (frame && send_python_stack(event->header.slot, frame, hash))
        event->header.trace.python = hash;
    bpf_ringbuf_output(&ring, event, sizeof(*event), BPF_RB_FORCE_WAKEUP);
}

/* Tells apart the callers of a wrapper such as operator new, by the words that point into code. */
__noinline __u64 hash_return_addresses(__u64 hash, __u64 sp)
{
    __u64 words[HASHED_WORDS];

    for (int i = 0; i < HASHED_READS; i++) {
        bpf_probe_read_user(words, sizeof(words), (const void *)(sp + i * sizeof(words)));
        for (int j = 0; j < HASHED_WORDS; j++) {
            __u64 word = WITHOUT_SIGNATURE(words[j]), granule = word >> EXPLAIN_CODE_SHIFT;
            __u64 differs = code_granules[granule & (EXPLAIN_CODE_GRANULES - 1)] ^ granule;
            __u64 is_code = differs - 1, has_granule = -granule;

            /* Masks and not a branch, which would double the verifier's work for each word. */
            asm volatile("%0 s>>= 63" : "+r"(is_code));
            asm volatile("%0 s>>= 63" : "+r"(has_granule));
            hash = mix(hash, word & is_code & has_granule);
        }
    }
    return hash;
}

static __always_inline struct explain_trace_state *trace_state_of(__u64 hash)
{
    struct explain_trace_state *state = bpf_map_lookup_elem(&traces, &hash);

    if (state)
        return state;

    struct explain_trace_state fresh = {0};

    bpf_map_update_elem(&traces, &hash, &fresh, BPF_NOEXIST);
    state = bpf_map_lookup_elem(&traces, &hash);
    if (!state)
        __sync_fetch_and_add(&stacks_dropped, 1);
    return state;
}

/* Sends the Python frames if they are new. Returns the state of the native hash, or NULL. */
static __always_inline struct explain_trace_state *
take_trace(struct explain_trace *trace, __u64 slot, __u64 frame, __u64 pc, __u64 sp)
{
    trace->pc = pc;
    if (frame) {
        trace->python = hash_python_stack(slot, frame);
        trace->native = mix(mix(trace->python, pc), sp);

        struct explain_trace_state *state = trace_state_of(trace->python);

        if (state && !state->sent)
            state->sent = send_python_stack(slot, frame, trace->python);
    } else {
        trace->python = 0;
        trace->native = hash_return_addresses(mix(mix(slot + 1, pc), sp), sp);
    }
    return trace_state_of(trace->native);
}

/* Leaves half of the ring to the small records. A stack that is put off is tried again. */
static __always_inline void send_native_stack(struct explain_trace_state *state,
                                              const struct explain_trace *trace, __u64 slot,
                                              const struct pt_regs *regs, __u64 sp)
{
    if (!state->sent && native_stacks_sent >= EXPLAIN_MAX_NATIVE_STACKS) {
        state->sent = 1;
        __sync_fetch_and_add(&stacks_dropped, 1);
    }
    if (state->sent || bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) > EXPLAIN_RING_BYTES / 2)
        return;

    __u32 tid = (__u32)bpf_get_current_pid_tgid();
    const struct pending_call *call = bpf_map_lookup_elem(&pending_calls, &tid);
    struct explain_native_stack *stack = bpf_ringbuf_reserve(&ring, sizeof(*stack), 0);

    if (!stack)
        return;
    stack->header.kind = EXPLAIN_NATIVE_STACK;
    stack->header.slot = (__u16)slot;
    stack->header.trace = *trace;
    bpf_probe_read_kernel(stack->registers, sizeof(*regs) & ~7UL, regs);
    stack->address = sp & ~(EXPLAIN_STACK_CHUNK - 1ULL);
    stack->size = 0;
    stack->on_worker_thread = bpf_get_current_pid_tgid() >> 32 != tid;
    stack->hidden_at = call && call->bytes ? call->sp : 0;
    stack->hidden_word = call ? call->return_address : 0;
    stack->hidden_by = return_probe_address();
    /* By the page, since one long read fails where it passes the top of the stack. */
    for (int at = 0; at < (int)sizeof(stack->memory); at += EXPLAIN_STACK_CHUNK) {
        if (bpf_probe_read_user(stack->memory + at, EXPLAIN_STACK_CHUNK,
                                (const void *)(stack->address + at)))
            break;
        stack->size = at + EXPLAIN_STACK_CHUNK;
    }
    bpf_ringbuf_submit(stack, BPF_RB_NO_WAKEUP);
    state->sent = 1;
    __sync_fetch_and_add(&native_stacks_sent, 1);
}
