/* What the always-on probes share with user space. */
#pragma once

#include "bpf/common/uvm_event.h"

/* In the order of enum counter in user/model/reading.h. */
enum probe_counter {
    PROBE_MMAP_CALLS,
    PROBE_MMAP_BYTES,
    PROBE_MUNMAP_CALLS,
    PROBE_MUNMAP_BYTES,
    PROBE_MREMAP_CALLS,
    PROBE_MREMAP_BYTES,
    PROBE_BRK_CALLS,
    PROBE_BRK_BYTES,
    PROBE_BRK_GROWN_BYTES,
    PROBE_PAGE_FAULTS,
    PROBE_UVM_IOCTLS,
    PROBE_COPY_FAULTS,
    PROBE_COUNTERS,
};

/* The kernel's order, in mm_struct.rss_stat. */
enum probe_rss { PROBE_RSS_FILE, PROBE_RSS_ANON, PROBE_RSS_SWAP, PROBE_RSS_SHMEM, PROBE_RSS_KINDS };

#define PROBE_RING_BYTES (1 << 20)

struct probe_span {
    __u64 start;
    __u64 end;
};

/*
 * One for each CPU, on cache lines of its own. Faults are counted here, and move to the process's
 * entry only when another process faults on this CPU. So threads share no line, and memory does
 * not grow as processes times CPUs.
 */
struct probe_cpu {
    __u32 tgid;  /* Who faulted here last */
    __u32 pid;   /* The same as the user sees it; 0 if it has no entry */
    __u64 forks; /* The fork count then: after another fork, `tgid` may be someone else */
    __u64 start_ns;
    __s64 faults_moved; /* The totals at the last move */
    __s64 copy_faults_moved;
    __s64 totals[PROBE_COUNTERS]; /* Over every process that has had an entry */
    struct probe_span reads[2];
    __u64 killed_task; /* The last to which the kernel itself sent SIGKILL from here */
    __u32 killed_tid;
    __u32 killer_tid;
    __u64 padding;
};

/* What a process's own limits apply to, and those limits. No limit is all ones. */
struct probe_gauges {
    __u32 descriptors;
    __u32 mappings;
    __u64 address_space_pages;
    __u64 data_pages;
    __u64 max_descriptors;
    __u64 max_address_space_bytes;
    __u64 max_data_bytes;
};

/* For a process whose record has not changed, the task iterator writes only its PID, with this. */
#define PROBE_UNCHANGED (1U << 31)

/* What it writes for each of the others. */
struct probe_record {
    __u32 pid;
    __u32 tid; /* A thread that still has the memory: the first may have exited */
    __u64 start_ns;
    __u64 exec_id;
    __s64 rss_pages[PROBE_RSS_KINDS];
    __s64 hugetlb_pages;
    __s64 inherited_pages; /* Anonymous pages at fork; -1 if the fork was not seen */
    __s64 counters[PROBE_COUNTERS];
    struct probe_gauges gauges;
    __u32 parent_pid;
    __u32 host_pid;
    __u32 owner_uid;
    __u32 threads;
    __u32 uvm_events_lost;
    __u8 counted; /* It has an entry */
    __u8 forked;  /* It has not called exec since */
    __u8 has_terminal;
    char comm[16];
};

enum probe_event_type { PROBE_EVENT_UVM, PROBE_EVENT_OOM_KILL };

/* Begins every record in the ring. */
struct probe_header {
    __u32 type;
    __u32 pid;
    __u64 start_ns;
    __u64 exec_id;
};

struct probe_event {
    struct probe_header header;
    struct uvm_event uvm;
};

#define PROBE_CGROUP_BYTES 512
#define PROBE_NAME_BYTES   256

struct probe_kill {
    struct probe_header header;
    __u32 parent_pid;
    __u32 uid;
    __u32 cgroup_bytes; /* 0 for the root, and for a path that does not fit */
    char comm[16];
    char
        cgroup_names[PROBE_CGROUP_BYTES + PROBE_NAME_BYTES]; /* Each ends in a 0; the top is last */
};
