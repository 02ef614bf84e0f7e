/*
 * Reports each OOM kill. The kernel also marks a task that is already dying as a victim, to let it
 * have memory to exit with. Only a kill has the kernel's own SIGKILL just before the mark, with a
 * spin lock held across both, and so on the same CPU.
 */
#pragma once

#include "bpf/monitor/processes.bpf.h"

#define SIGKILL          9
#define SEND_SIG_PRIV    1
#define PID_MAX_LIMIT    (1 << 22)
#define MAX_CGROUP_DEPTH 32

/* The one that /proc/PID/cgroup gives for the memory controller. */
static __always_inline struct cgroup *memory_cgroup(struct task_struct *task)
{
    struct css_set *set = BPF_CORE_READ(task, cgroups);
    struct cgroup_subsys_state *state = NULL;

    if (bpf_core_enum_value_exists(enum cgroup_subsys_id, memory_cgrp_id))
        bpf_probe_read_kernel(&state, sizeof(void *),
                              set->subsys +
                                  bpf_core_enum_value(enum cgroup_subsys_id, memory_cgrp_id));
    /* The hierarchy of version 2 is number 0. */
    return BPF_CORE_READ(state, cgroup, root, hierarchy_id) ? BPF_CORE_READ(state, cgroup)
                                                            : BPF_CORE_READ(set, dfl_cgrp);
}

static __always_inline struct kernfs_node *parent_folder(struct kernfs_node *folder)
{
    struct kernfs_node___before_6_15 *old = (void *)folder;

    return bpf_core_field_exists(old->parent) ? BPF_CORE_READ(old, parent)
                                              : BPF_CORE_READ(folder, __parent);
}

/* By the time that user space looks, the victim may be gone, and its cgroup too. */
static __always_inline void read_cgroup_names(struct probe_kill *kill, struct task_struct *task)
{
    struct cgroup *cgroup = memory_cgroup(task);
    struct kernfs_node *folder = BPF_CORE_READ(cgroup, kn);
    __u64 used = 0;

    kill->cgroup_bytes = 0;
    for (int i = 0; i < MAX_CGROUP_DEPTH && used < PROBE_CGROUP_BYTES; i++) {
        struct kernfs_node *parent = parent_folder(folder);

        if (!parent) {
            kill->cgroup_bytes = (__u32)used;
            return;
        }

        long bytes = bpf_probe_read_kernel_str(kill->cgroup_names + used, PROBE_NAME_BYTES,
                                               BPF_CORE_READ(folder, name));

        if (bytes <= 0)
            return;
        used += (__u64)bytes;
        folder = parent;
    }
}

static __always_inline void report_kill(struct task_struct *task)
{
    struct task_struct *leader = BPF_CORE_READ(task, group_leader);
    __u32 pid = visible_id(leader);

    if (!pid || (root_pid && !find_process((__u32)BPF_CORE_READ(task, tgid))))
        return;

    struct probe_kill *kill = bpf_ringbuf_reserve(&events, sizeof(*kill), 0);

    if (!kill) {
        __sync_fetch_and_add(&events_dropped, 1);
        return;
    }
    kill->header =
        (struct probe_header){PROBE_EVENT_OOM_KILL, pid, BPF_CORE_READ(leader, start_boottime),
                              BPF_CORE_READ(task, self_exec_id)};
    kill->parent_pid = visible_id(BPF_CORE_READ(task, real_parent, group_leader));
    kill->uid = owner_uid(task);
    BPF_CORE_READ_STR_INTO(&kill->comm, leader, comm);
    read_cgroup_names(kill, task);
    bpf_ringbuf_submit(kill, BPF_RB_FORCE_WAKEUP);
}

SEC("raw_tp/signal_generate")
int BPF_PROG(on_signal, int signal, __u64 info, struct task_struct *task)
{
    struct probe_cpu *cpu = signal == SIGKILL && info == SEND_SIG_PRIV ? current_cpu() : NULL;

    if (cpu) {
        cpu->killed_task = (__u64)task;
        cpu->killed_tid = (__u32)BPF_CORE_READ(task, pid);
        cpu->killer_tid = (__u32)bpf_get_current_pid_tgid();
    }
    return 0;
}

/* The argument is the task on newer kernels, and its thread ID on older ones. */
SEC("raw_tp/mark_victim")
int BPF_PROG(on_oom_kill, __u64 victim)
{
    struct probe_cpu *cpu = current_cpu();
    __u32 tid = victim <= PID_MAX_LIMIT ? (__u32)victim
                                        : (__u32)BPF_CORE_READ((struct task_struct *)victim, pid);

    if (cpu && cpu->killed_tid == tid && cpu->killer_tid == (__u32)bpf_get_current_pid_tgid()) {
        cpu->killed_tid = 0;
        report_kill((struct task_struct *)cpu->killed_task);
    }
    return 0;
}
