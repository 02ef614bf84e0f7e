/* Gives each process an entry from fork to exit, and lists them all for user space. */
#pragma once

#include "bpf/monitor/gauges.bpf.h"
#include "bpf/monitor/sleepers.bpf.h"
#include "bpf/monitor/state.bpf.h"

#define PF_FORKNOEXEC 0x40
#define PF_KTHREAD    0x200000

/* The user's PID namespace, learnt when memcreep first reads the iterator. */
__u64 user_namespace;
__u32 user_level;

/* A thread's ID as the user sees it, or 0 if it is outside the user's namespace. */
static __always_inline __u32 visible_id(struct task_struct *task)
{
    struct pid *pid = BPF_CORE_READ(task, thread_pid);
    struct upid *upid = pid->numbers + user_level;

    if (BPF_CORE_READ(pid, level) < user_level || (__u64)BPF_CORE_READ(upid, ns) != user_namespace)
        return 0;
    return (__u32)BPF_CORE_READ(upid, nr);
}

static __always_inline void note_image(struct process_entry *process, struct task_struct *task)
{
    process->exec_id = BPF_CORE_READ(task, self_exec_id);
    process->total_vm = BPF_CORE_READ(task, mm, total_vm);
    process->brk = BPF_CORE_READ(task, mm, brk);
    process->managed_low = process->managed_high = 0;
}

static __always_inline bool add_process(struct task_struct *task, __u32 pid, __s64 inherited_pages)
{
    __u32 tgid = (__u32)BPF_CORE_READ(task, tgid);
    struct process_entry process = {
        .start_ns = BPF_CORE_READ(task, group_leader, start_boottime),
        .inherited_pages = inherited_pages,
        .pid = pid,
    };

    note_image(&process, task);
    if (bpf_map_update_elem(&processes, &tgid, &process, BPF_ANY))
        return false;
    __sync_fetch_and_add(&forks, 1);
    return true;
}

SEC("tp_btf/sched_process_fork")
int BPF_PROG(on_fork, struct task_struct *parent, struct task_struct *child)
{
    __s64 pages[PROBE_RSS_KINDS] = {};

    if (child->pid != child->tgid || child->flags & PF_KTHREAD || !user_namespace)
        return 0;

    __u32 pid = root_pid && !find_process((__u32)parent->tgid) ? 0 : visible_id(child);

    if (pid) {
        read_rss(child->mm, pages);
        if (add_process(child, pid, pages[PROBE_RSS_ANON] + pages[PROBE_RSS_SWAP]))
            return 0;
        __sync_fetch_and_add(&processes_dropped, 1);
    }
    __sync_fetch_and_add(&forks, 1);
    return 0;
}

SEC("tp_btf/sched_process_exec")
int BPF_PROG(on_exec, struct task_struct *task)
{
    struct process_entry *process = find_process((__u32)task->tgid);

    if (process) {
        note_image(process, task);
        process->inherited_pages = 0;
    }
    return 0;
}

SEC("tp_btf/sched_process_exit")
int BPF_PROG(on_thread_exit, struct task_struct *task)
{
    __u32 tgid = (__u32)task->tgid;

    if (task->signal->live.counter == 0)
        bpf_map_delete_elem(&processes, &tgid);
    return 0;
}

/* Gives an entry to a process that is older than the probes, or that found the map full. */
static __always_inline struct process_entry *adopt(struct task_struct *task, __u32 pid)
{
    __u32 tgid = (__u32)task->tgid;
    bool is_root = pid == root_pid && task->group_leader->start_boottime <= root_start_ns_limit;

    if (!pid || (root_pid && !is_root && !find_process((__u32)task->real_parent->tgid)))
        return NULL;
    add_process(task, pid, -1);
    /* If it exited meanwhile, nothing else would delete the entry. */
    if (BPF_CORE_READ(task, signal, live.counter) == 0)
        bpf_map_delete_elem(&processes, &tgid);
    return find_process(tgid);
}

static __always_inline void learn_namespace(void)
{
    struct pid *pid = BPF_CORE_READ((struct task_struct *)bpf_get_current_task(), thread_pid);

    user_level = BPF_CORE_READ(pid, level);

    struct upid *upid = pid->numbers + user_level;

    user_namespace = (__u64)BPF_CORE_READ(upid, ns);
}

SEC("iter/task")
int list_processes(struct bpf_iter__task *ctx)
{
    struct task_struct *task = ctx->task;
    struct probe_record record;

    if (!task || task->flags & PF_KTHREAD)
        return 0;

    struct task_struct *leader = task->group_leader;
    struct mm_struct *mm = task->mm;

    if (!mm || (task->pid != task->tgid && leader->mm))
        return 0;
    if (!user_namespace)
        learn_namespace();

    __u64 *slot = digest_slot((__u32)task->tgid);
    bool is_running = is_on_cpu(task);
    __u64 digest = digest_of(task, mm);

    if (slot && *slot == digest && !is_running) {
        __u32 word = (user_level ? visible_id(task) : (__u32)task->tgid) | PROBE_UNCHANGED;

        bpf_seq_write(ctx->meta->seq, &word, sizeof(word));
        return 0;
    }

    struct process_entry *process = find_process((__u32)task->tgid);

    /* An entry of an earlier process is left only if the kernel skipped a run of our probes. */
    if (!process || process->start_ns != leader->start_boottime)
        process = adopt(task, visible_id(leader));
    if (!slot || (!process && root_pid))
        return 0;

    /* Before the record is made, so that any later change undoes it. */
    *slot = digest;
    __builtin_memset(&record, 0, sizeof(record));
    record.start_ns = leader->start_boottime;
    record.exec_id = task->self_exec_id;
    record.pid = process ? process->pid : visible_id(leader);
    record.tid = task->pid == task->tgid ? record.pid : visible_id(task);
    record.parent_pid =
        user_level ? visible_id(task->real_parent->group_leader) : (__u32)task->real_parent->tgid;
    record.host_pid = (__u32)task->tgid;
    record.owner_uid = owner_uid(task);
    record.threads = (__u32)task->signal->nr_threads;
    record.forked = (leader->flags & PF_FORKNOEXEC) != 0;
    /* Older verifiers take a pointer that is loaded directly for one that is never null. */
    record.has_terminal = BPF_CORE_READ(task, signal, tty) != NULL;
    record.inherited_pages = -1;
    BPF_CORE_READ_STR_INTO(&record.comm, leader, comm);
    read_rss(mm, record.rss_pages);
    record.hugetlb_pages = read_hugetlb_pages(mm);
    if (process) {
        record.counted = true;
        record.inherited_pages = process->inherited_pages;
        record.uvm_events_lost = process->uvm_events_lost;
        __builtin_memcpy(record.counters, process->counters, sizeof(record.counters));
    }
    read_gauges(task, mm, &record.gauges);
    /* If the buffer is full, the kernel comes back to this task. */
    if (bpf_seq_write(ctx->meta->seq, &record, sizeof(record)) || !digest_covers(task, &record))
        *slot = 0;
    return 0;
}
