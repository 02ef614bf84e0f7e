/* Reports what changes a process's GPU address space. One of three hooks is attached. */
#pragma once

#include "bpf/common/uvm_decode.bpf.h"
#include "bpf/monitor/state.bpf.h"

struct pending_ioctl {
    __u64 file;
    __u64 command;
    __u64 block;
};

/* By thread, between the kprobe and its return. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 4096);
    __type(key, __u32);
    __type(value, struct pending_ioctl);
} pending_ioctls SEC(".maps");

static __always_inline void send_uvm_event(struct process_entry *process, struct probe_event *event)
{
    if (!send_event(process, event))
        __sync_fetch_and_add(&process->uvm_events_lost, 1);
}

static __always_inline void send_span(struct process_entry *process, enum uvm_operation operation,
                                      __u64 base, __u64 length)
{
    struct probe_event event;

    __builtin_memset(&event, 0, sizeof(event));
    event.uvm.operation = operation;
    event.uvm.base = base;
    event.uvm.length = length;
    send_uvm_event(process, &event);
}

/* Managed memory has no ioctl: it is an mmap of the device, at an offset equal to its address. */
static __always_inline bool note_managed(struct process_entry *process, __u32 fd, __u64 base,
                                         __u64 length)
{
    if (!uvm_driver.major || !uvm_file(&uvm_driver, fd))
        return false;
    if (!process->managed_high || base < process->managed_low)
        process->managed_low = base;
    if (base + length > process->managed_high)
        process->managed_high = base + length;
    send_span(process, UVM_MANAGE, base, length);
    return true;
}

static __always_inline void note_unmapped(struct process_entry *process, __u64 base, __u64 length)
{
    if (base < process->managed_high && base + length > process->managed_low)
        send_span(process, UVM_UNMANAGE, base, length);
}

static __always_inline void uvm_ioctl_returned(struct file *file, __u32 command, const char *block)
{
    struct process_entry *process = current_process();
    struct probe_event event;

    if (!process || !uvm_succeeded(&uvm_driver, command, block))
        return;
    count(process, PROBE_UVM_IOCTLS, 1);
    __builtin_memset(&event, 0, sizeof(event));
    event.uvm.file = (__u64)file;
    if (uvm_decode(&event.uvm, command, block)) {
        __sync_fetch_and_add(&process->uvm_events_lost, 1);
        return;
    }
    if (event.uvm.operation == UVM_OTHER)
        return;
    send_uvm_event(process, &event);

    __u64 gpus = event.uvm.operation == UVM_MAP ? uvm_map_gpu_count(&uvm_driver, block) : 0;

    for (__u32 n = 1; n < UVM_MAX_GPUS_PER_MAP && n < gpus; n++)
        if (!uvm_read_map_gpu(&event.uvm, block, n))
            send_uvm_event(process, &event);
}

static __always_inline void any_ioctl_returned(struct pt_regs *regs, long result)
{
    __u32 command = (__u32)SYSCALL_ARG2(regs);

    if (result || !uvm_may_be_command(command))
        return;

    struct file *file = uvm_file(&uvm_driver, (__u32)SYSCALL_ARG1(regs));

    if (file)
        uvm_ioctl_returned(file, command, (const char *)SYSCALL_ARG3(regs));
}

SEC("fexit/" SYSCALL_FUNCTION("ioctl"))
int uvm_fexit(const __u64 *ctx)
{
    struct pt_regs regs;

    any_ioctl_returned(syscall_registers(&regs, ctx), (long)ctx[1]);
    return 0;
}

SEC("kprobe/uvm_unlocked_ioctl_entry")
int BPF_KPROBE(uvm_kprobe, struct file *file, __u32 command, __u64 block)
{
    struct pending_ioctl call = {(__u64)file, command, block};
    __u32 tid = (__u32)bpf_get_current_pid_tgid();

    bpf_map_update_elem(&pending_ioctls, &tid, &call, BPF_ANY);
    return 0;
}

SEC("kretprobe/uvm_unlocked_ioctl_entry")
int BPF_KRETPROBE(uvm_kretprobe, long result)
{
    __u32 tid = (__u32)bpf_get_current_pid_tgid();
    struct pending_ioctl *call = bpf_map_lookup_elem(&pending_ioctls, &tid);

    if (call && !result)
        uvm_ioctl_returned((struct file *)call->file, (__u32)call->command, (char *)call->block);
    bpf_map_delete_elem(&pending_ioctls, &tid);
    return 0;
}

SEC("tp_btf/sys_exit")
int BPF_PROG(uvm_sys_exit, struct pt_regs *regs, long result)
{
    if (SYSCALL_NUMBER(regs) == NR_IOCTL && !SYSCALL_IS_32_BIT(regs))
        any_ioctl_returned(regs, result);
    return 0;
}
