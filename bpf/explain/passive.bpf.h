/* Passive evidence: sampled page faults, mapping calls and GPU mappings, each with its stack. */
#pragma once

#include "bpf/common/fault.bpf.h"
#include "bpf/common/uvm_decode.bpf.h"
#include "bpf/explain/stack.bpf.h"

#define PROT_WRITE 2
#define MAP_SHARED 1

static __always_inline void add_trace(struct explain_event *event, struct pt_regs *regs)
{
    __u64 slot = event->header.slot, sp = PT_REGS_SP(regs);
    __u64 pc = PT_REGS_IP(regs) - (event->header.kind != EXPLAIN_FAULT);
    struct explain_trace_state *state =
        take_trace(&event->header.trace, slot, current_python_frame(slot), pc, sp);

    if (state)
        send_native_stack(state, &event->header.trace, slot, regs, sp);
}

SEC(FAULT_HOOK)
int explain_fault(const __u64 *ctx)
{
    struct explain_event event;
    struct fault fault;

    /* A read takes no memory: it maps a page of a file, of someone else, or of zeroes. */
    if (!read_fault(&fault, ctx) || !fault.is_write ||
        !explain_samples_page(fault.address & -page_bytes, fault_shift & 31) ||
        !begin_event(&event, EXPLAIN_FAULT))
        return 0;
    event.address = fault.address;
    event.flags = fault.was_present ? EXPLAIN_FAULT_PRESENT : 0;
    add_trace(&event, fault.regs);
    send_event(&event);
    return 0;
}

/* These return whether the event needs a stack. */
static __always_inline bool describe_mmap(struct explain_event *event, struct pt_regs *regs,
                                          __u64 address)
{
    __u64 protection = SYSCALL_ARG3(regs), flags = SYSCALL_ARG4(regs);

    event->address = address;
    event->length = SYSCALL_ARG2(regs);
    event->flags = (protection & PROT_WRITE ? EXPLAIN_MAP_WRITABLE : 0) |
                   (flags & MAP_SHARED ? EXPLAIN_MAP_SHARED : 0) |
                   (flags & MAP_ANONYMOUS ? EXPLAIN_MAP_ANONYMOUS : 0);
    return protection && flags & (MAP_SHARED | MAP_ANONYMOUS);
}

static __always_inline bool describe_mremap(struct explain_event *event, struct pt_regs *regs,
                                            __u64 address)
{
    event->address = address;
    event->length = SYSCALL_ARG3(regs);
    event->old_address = SYSCALL_ARG1(regs);
    event->old_length = SYSCALL_ARG2(regs);
    return event->length > event->old_length;
}

static __always_inline bool describe_uvm(struct explain_event *event, struct pt_regs *regs)
{
    const char *block = (const char *)SYSCALL_ARG3(regs);
    __u32 command = (__u32)SYSCALL_ARG2(regs);
    struct file *file = uvm_file(&uvm_driver, (__u32)SYSCALL_ARG1(regs));

    if (!file || !uvm_succeeded(&uvm_driver, command, block) ||
        uvm_decode(&event->uvm, command, block))
        event->uvm.operation = UVM_OTHER;
    event->uvm.file = (__u64)file;
    return event->uvm.operation == UVM_MAP;
}

/* This hook costs every system call a little, but every kernel has it, and it is not there long. */
SEC("tp_btf/sys_exit")
int BPF_PROG(explain_syscall, struct pt_regs *regs, long result)
{
    long number = SYSCALL_NUMBER(regs);
    bool is_uvm =
        number == NR_IOCTL && uvm_driver.major && uvm_may_be_command((__u32)SYSCALL_ARG2(regs));
    bool needs_stack = false;
    struct explain_event event;

    if ((number != NR_MMAP && number != NR_MUNMAP && number != NR_MREMAP && !is_uvm) ||
        syscall_failed(result) || SYSCALL_IS_32_BIT(regs) || !begin_event(&event, EXPLAIN_MUNMAP))
        return 0;
    if (number == NR_MUNMAP) {
        event.address = SYSCALL_ARG1(regs);
        event.length = SYSCALL_ARG2(regs);
    } else if (number == NR_MMAP) {
        event.header.kind = EXPLAIN_MMAP;
        needs_stack = describe_mmap(&event, regs, result);
        if (uvm_driver.major && event.flags == (EXPLAIN_MAP_WRITABLE | EXPLAIN_MAP_SHARED) &&
            uvm_file(&uvm_driver, (__u32)SYSCALL_ARG5(regs)))
            event.flags |= EXPLAIN_MAP_MANAGED;
    } else if (number == NR_MREMAP) {
        event.header.kind = EXPLAIN_MREMAP;
        needs_stack = describe_mremap(&event, regs, result);
    } else {
        event.header.kind = EXPLAIN_UVM;
        needs_stack = describe_uvm(&event, regs);
        if (event.uvm.operation == UVM_OTHER)
            return 0;
    }
    if (needs_stack)
        add_trace(&event, regs);
    send_event(&event);
    return 0;
}

/* The next program may be setuid, and no business of whoever asked about this one. */
SEC("raw_tp/sched_process_exec")
int BPF_PROG(forget_at_exec)
{
    __u32 pid = current_pid();

    bpf_map_delete_elem(&slot_numbers, &pid);
    return 0;
}
