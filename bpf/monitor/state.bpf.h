/* The maps and settings of the always-on probes. */
#pragma once

#include "bpf/common/syscall.bpf.h"
#include "bpf/monitor/records.h"

/* Set before loading. */
const volatile __u64 page_bytes = 4096;
const volatile __u32 root_pid; /* Only this process and its descendants get entries; 0 for all */
const volatile __u64 root_start_ns_limit; /* A later process with that ID is someone else */

/* Set by user space while the probes run. */
struct uvm_driver uvm_driver;

/* Read by user space. */
__u64 forks;
__u64 processes_dropped;
__u64 events_dropped;

struct process_entry {
    __u64 start_ns;
    __u64 exec_id;
    __u64 total_vm; /* As last seen, to tell whether a call changed anything */
    __u64 brk;
    __u64 managed_low; /* Managed GPU memory lies between these */
    __u64 managed_high;
    __s64 inherited_pages;
    __s64 counters[PROBE_COUNTERS];
    __u32 pid; /* As the user sees it */
    __u32 uvm_events_lost;
};

/* By the kernel's own process ID. User space sets the size of both maps. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct process_entry);
} processes SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct probe_cpu);
} cpus SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, PROBE_RING_BYTES);
} events SEC(".maps");

static __always_inline struct process_entry *find_process(__u32 tgid)
{
    return bpf_map_lookup_elem(&processes, &tgid);
}

static __always_inline struct process_entry *current_process(void)
{
    return find_process(bpf_get_current_pid_tgid() >> 32);
}

static __always_inline struct probe_cpu *current_cpu(void)
{
    __u32 cpu = bpf_get_smp_processor_id();

    return bpf_map_lookup_elem(&cpus, &cpu);
}

/* Root's if it acts as another user or group. */
static __always_inline __u32 owner_uid(struct task_struct *task)
{
    const struct cred *cred = BPF_CORE_READ(task, real_cred);
    __u32 uid = BPF_CORE_READ(cred, uid.val);
    bool is_set_id = uid != BPF_CORE_READ(cred, euid.val) ||
                     BPF_CORE_READ(cred, gid.val) != BPF_CORE_READ(cred, egid.val);

    return is_set_id ? 0 : uid;
}

static __always_inline void count(struct process_entry *process, enum probe_counter counter,
                                  __s64 amount)
{
    __sync_fetch_and_add(&process->counters[counter], amount);

    /* Only a tree needs totals that outlive its processes. */
    struct probe_cpu *cpu = root_pid ? current_cpu() : NULL;

    if (cpu)
        __sync_fetch_and_add(&cpu->totals[counter], amount);
}

/* User space drains the ring at each tick, and is woken sooner only if it must be. */
static __always_inline bool send_event(const struct process_entry *process,
                                       struct probe_event *event)
{
    __u64 waiting = bpf_ringbuf_query(&events, BPF_RB_AVAIL_DATA);
    bool urgent = waiting > PROBE_RING_BYTES / 4;
    /* The last of the ring is kept for kills. */
    bool has_room = waiting < PROBE_RING_BYTES / 16 * 15;

    event->header =
        (struct probe_header){PROBE_EVENT_UVM, process->pid, process->start_ns, process->exec_id};
    if (has_room && !bpf_ringbuf_output(&events, event, sizeof(*event),
                                        urgent ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP))
        return true;
    __sync_fetch_and_add(&events_dropped, 1);
    return false;
}
