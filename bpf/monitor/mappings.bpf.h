/* Counts the mmap, munmap, mremap and brk calls that succeed. One of three hooks is attached. */
#pragma once

#include "bpf/monitor/state.bpf.h"
#include "bpf/monitor/uvm.bpf.h"

static __always_inline __u64 whole_pages(__u64 bytes)
{
    return (bytes + page_bytes - 1) & -page_bytes;
}

static __always_inline void count_mmap(struct process_entry *process, struct pt_regs *regs)
{
    __u64 length = whole_pages(SYSCALL_ARG2(regs));
    __u64 flags = SYSCALL_ARG4(regs);

    count(process, PROBE_MMAP_CALLS, 1);
    count(process, PROBE_MMAP_BYTES, (__s64)length);
    if (!(flags & MAP_ANONYMOUS) &&
        note_managed(process, (__u32)SYSCALL_ARG5(regs), SYSCALL_ARG6(regs), length))
        return;
    if (flags & MAP_FIXED)
        note_unmapped(process, SYSCALL_ARG1(regs), length);
}

static __always_inline void count_munmap(struct process_entry *process, struct pt_regs *regs)
{
    __u64 length = whole_pages(SYSCALL_ARG2(regs));

    count(process, PROBE_MUNMAP_CALLS, 1);
    count(process, PROBE_MUNMAP_BYTES, (__s64)length);
    note_unmapped(process, SYSCALL_ARG1(regs), length);
}

static __always_inline void count_mremap(struct process_entry *process, struct pt_regs *regs)
{
    __s64 added = (__s64)(whole_pages(SYSCALL_ARG3(regs)) - whole_pages(SYSCALL_ARG2(regs)));

    count(process, PROBE_MREMAP_CALLS, 1);
    if (added > 0)
        count(process, PROBE_MREMAP_BYTES, added);
}

/* brk has no error code: it succeeded if the break is now where it was asked to be. */
static __always_inline void count_brk(struct process_entry *process, struct pt_regs *regs,
                                      __u64 brk)
{
    if (brk != SYSCALL_ARG1(regs))
        return;
    count(process, PROBE_BRK_CALLS, 1);
    count(process, PROBE_BRK_BYTES, (__s64)(brk - process->brk));
    if (brk > process->brk)
        count(process, PROBE_BRK_GROWN_BYTES, (__s64)(brk - process->brk));
    process->brk = brk;
}

static __always_inline int call_returned(long number, struct pt_regs *regs, long result)
{
    struct process_entry *process = syscall_failed(result) ? NULL : current_process();

    if (!process)
        return 0;
    if (number == NR_MMAP)
        count_mmap(process, regs);
    else if (number == NR_MUNMAP)
        count_munmap(process, regs);
    else if (number == NR_MREMAP)
        count_mremap(process, regs);
    else
        count_brk(process, regs, (__u64)result);
    return 0;
}

/* First choice: the calls themselves. */

#define FEXIT(name, number)                                                                        \
    SEC("fexit/" SYSCALL_FUNCTION(#name))                                                          \
    int name##_fexit(const __u64 *ctx)                                                             \
    {                                                                                              \
        struct pt_regs regs;                                                                       \
        return call_returned(number, syscall_registers(&regs, ctx), (long)ctx[1]);                 \
    }

FEXIT(mmap, NR_MMAP)
FEXIT(munmap, NR_MUNMAP)
FEXIT(mremap, NR_MREMAP)
FEXIT(brk, NR_BRK)

/*
 * Second choice: each of these calls releases the mmap lock once when its work is done. It holds
 * the lock for writing, unless it gave memory back, when the kernel downgrades it first. A further
 * read lock, for MAP_POPULATE, is not the call's work. The result is not known yet, so success is
 * inferred from the arguments and from whether the address space changed size.
 */

static __always_inline bool is_valid_span(__u64 address, __u64 length)
{
    return length && !(address & (page_bytes - 1)) && !((address | length) >> 56);
}

static __always_inline void call_unlocked(struct process_entry *process, struct pt_regs *regs,
                                          struct mm_struct *mm, bool write, bool resized)
{
    long number = SYSCALL_NUMBER(regs);
    bool valid = is_valid_span(SYSCALL_ARG1(regs), SYSCALL_ARG2(regs));

    if (number == NR_MMAP) {
        if (write && (resized || (valid && SYSCALL_ARG4(regs) & MAP_FIXED)))
            count_mmap(process, regs);
    } else if (number == NR_MUNMAP) {
        if (valid)
            count_munmap(process, regs);
    } else if (number == NR_MREMAP) {
        __u64 before = whole_pages(SYSCALL_ARG2(regs));
        __u64 after = whole_pages(SYSCALL_ARG3(regs));
        bool keeps_size = valid && (before == after || SYSCALL_ARG4(regs) & MREMAP_FIXED);

        if (write ? resized || keeps_size : after < before)
            count_mremap(process, regs);
    } else if (number == NR_BRK && (write || mm->brk < process->brk)) {
        count_brk(process, regs, mm->brk);
    }
}

static __always_inline int lock_released(struct mm_struct *mm, bool write)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct process_entry *process = task->mm == mm ? find_process((__u32)task->tgid) : NULL;

    if (!process)
        return 0;

    struct pt_regs *regs = (struct pt_regs *)bpf_task_pt_regs(task);
    bool resized = mm->total_vm != process->total_vm;

    if (resized)
        process->total_vm = mm->total_vm;
    if (SYSCALL_IS_RUNNING(regs) && !SYSCALL_IS_32_BIT(regs))
        call_unlocked(process, regs, mm, write, resized);
    return 0;
}

SEC("tp_btf/mmap_lock_released")
int BPF_PROG(mmap_lock, struct mm_struct *mm, bool write)
{
    return lock_released(mm, write);
}

/* Until Linux 6.14 the tracepoint also passed the path of a cgroup. */
SEC("tp_btf/mmap_lock_released")
int BPF_PROG(mmap_lock_with_path, struct mm_struct *mm, const char *path, bool write)
{
    return lock_released(mm, write);
}

/* Last resort: this slows every system call on the node. */
SEC("tp_btf/sys_exit")
int BPF_PROG(mappings_sys_exit, struct pt_regs *regs, long result)
{
    long number = SYSCALL_NUMBER(regs);

    if (number != NR_MMAP && number != NR_MUNMAP && number != NR_MREMAP && number != NR_BRK)
        return 0;
    return SYSCALL_IS_32_BIT(regs) ? 0 : call_returned(number, regs, result);
}
