/* The hit of a hardware watchpoint on a holder: which Python line wrote to it. */
#pragma once

#include "bpf/explain/stack.bpf.h"

/* The kernel's bpf_perf_event_data, which never changes. */
struct watchpoint_hit {
#if defined(__TARGET_ARCH_x86)
    __u64 registers[21];
#else
    __u64 registers[34];
#endif
    __u64 sample_period;
    __u64 address;
};

/*
 * Hits are few, so each sends its frames anew and wakes user space: a notebook cell's code is freed
 * within milliseconds. Only a hit that returns 1 counts towards the watchpoint's limit.
 */
SEC("perf_event")
int explain_write(struct watchpoint_hit *hit)
{
    struct explain_event event;

    if (!begin_event(&event, EXPLAIN_WRITE))
        return 1;

    __u64 slot = event.header.slot, frame = current_python_frame(slot);

    event.address = hit->address;
    event.length = read_word(event.address);
    event.header.trace.python = mix(event.address, bpf_ktime_get_ns()) | 1;
    if (frame && send_python_stack(slot, frame, event.header.trace.python))
        bpf_ringbuf_output(&ring, &event, sizeof(event), BPF_RB_FORCE_WAKEUP);
    return 1;
}
