/* What the sources say about a process at one moment. NAN stands for unknown. */
#pragma once

#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "bpf/common/uvm_event.h"
#include "model/gauge.h"

#define COMM_SIZE        16
#define CGROUP_PATH_SIZE 512
#define DEVICE_SIZE      48 /* "GPU-" or "MIG-", and a UUID */

/* Two unknowns are the same. */
static inline bool values_differ(double a, double b)
{
    return a != b && !(isnan(a) && isnan(b));
}

enum counter {
    COUNTER_MMAP_CALLS,
    COUNTER_MMAP_BYTES,
    COUNTER_MUNMAP_CALLS,
    COUNTER_MUNMAP_BYTES,
    COUNTER_MREMAP_CALLS,
    COUNTER_MREMAP_BYTES, /* Added by the calls that grew a mapping */
    COUNTER_BRK_CALLS,
    COUNTER_BRK_BYTES, /* Net, so it can fall */
    COUNTER_BRK_GROWN_BYTES,
    COUNTER_PAGE_FAULTS,
    COUNTER_UVM_IOCTLS,
    COUNTER_COPY_FAULTS, /* Writes that probably copied an inherited page */
    COUNTER_COUNT,
};

struct counters {
    double of[COUNTER_COUNT];
};

struct host_memory {
    double anon_bytes;
    double shmem_bytes;
    double file_bytes;
    double swap_bytes;
    double hugetlb_bytes;
    double kernel_bytes; /* That a cgroup is charged and cannot reclaim; else 0. Not in the
                            footprint */
};

/* What counts as host memory: all but file-backed pages, which the kernel can drop. */
static inline double footprint_bytes(const struct host_memory *memory)
{
    return memory->anon_bytes + memory->shmem_bytes + memory->swap_bytes + memory->hugetlb_bytes;
}

/* What takes up a cgroup's room. */
static inline double charged_bytes(const struct host_memory *memory)
{
    return footprint_bytes(memory) + memory->kernel_bytes;
}

/* One program in one process: a reused PID is another, and so is the same PID after exec. */
struct process_id {
    pid_t pid;            /* As the user sees it */
    uint64_t start_ticks; /* Hundredths of a second since boot, as in /proc/PID/stat */
    uint64_t exec_id;
};

static inline bool same_process(const struct process_id *a, const struct process_id *b)
{
    return a->pid == b->pid && a->start_ticks == b->start_ticks && a->exec_id == b->exec_id;
}

struct process_reading {
    struct process_id id;
    pid_t parent_pid;
    pid_t tid;       /* A thread whose /proc folder shows the memory */
    pid_t host_pid;  /* In the first PID namespace; 0 if unknown */
    uid_t owner_uid; /* Only for telling that it has changed. Without probes, 0 */
    unsigned int threads;
    unsigned int uvm_events_lost;
    bool forked; /* No exec since its fork, so it shares pages with its parent */
    bool has_terminal;
    char comm[COMM_SIZE];
    struct host_memory memory; /* Rough: good for screening only */
    double inherited_bytes;    /* Anonymous memory at the fork */
    struct counters counters;
    struct gauge gauges[PROCESS_GAUGES]; /* Only where the listing has them: see struct sources */
};

/* Takes each process of a listing. */
typedef void process_visitor(void *context, const struct process_reading *reading);

/* Takes each PID that an earlier listing had, and this one lacks. */
typedef void exit_visitor(void *context, pid_t pid);

struct oom_kill {
    struct process_id id;
    pid_t parent_pid;
    uid_t uid; /* Root's if it acted as another user or group */
    char comm[COMM_SIZE];
    char cgroup[CGROUP_PATH_SIZE]; /* Its memory cgroup, from the top; may be empty */
};

struct gpu_oom;

/* Takes the probes' events. */
struct event_listener {
    void (*on_uvm_event)(void *context, const struct process_id *id, const struct uvm_event *event);
    void (*on_uvm_driver_change)(void *context);
    void (*on_oom_kill)(void *context, const struct oom_kill *kill);
    /* Its count is of the errors since the last call, and 0 if only the last one's fate is new. */
    void (*on_gpu_oom)(void *context, const struct process_id *id, const struct gpu_oom *oom);
    void *context;
};
