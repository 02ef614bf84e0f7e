/*
 * The monitor's only way to the clock, the processes, the cgroups and the devices. system_sources.c
 * reads the real ones, and the tests play a scripted node. Failures are negative errno values.
 */
#pragma once

#include <poll.h>

#include "device/report.h"
#include "host/cgroup_usage.h"
#include "host/node.h"
#include "host/proc.h"
#include "model/snapshot.h"
#include "monitor/inspector.h"

struct device_readings {
    const struct device_report *report; /* The vendor's, with entries in order of PID; or NULL */
    bool report_complete;
    bool report_needs_host_pids;
    bool uvm_followed;
    bool uvm_layout_known;
    uint64_t uvm_since_ticks; /* A process that started earlier may have done things unseen */
    bool has_new_gpu; /* The monitor sets it when a ledger gains one, for the vendor to look */
};

struct sources {
    struct event_listener listener; /* The monitor sets it. wait, refresh and listing call it */
    bool sees_whole_node;
    bool lists_beyond_tree;    /* There is a root PID, and yet every process is listed */
    bool lists_gauges;         /* The listing has them. Otherwise they take an inspection */
    bool lists_changes;        /* It may leave out what has not changed, and so names the exits */
    uint64_t root_start_ticks; /* Tells that root from a later process with its PID */

    double (*boot_seconds)(void);
    double (*wall_seconds)(void);
    /* Waits for up to `seconds`, and less after an event. True if one of `fds` is ready. */
    bool (*wait)(struct sources *sources, double seconds, struct pollfd *fds, size_t count);

    /* Begins a tick, and brings the next two up to date. */
    void (*refresh)(struct sources *sources);
    struct node_memory node;
    struct device_readings devices;

    /* A process that is missing because the kernel killed it has had its event by the return. */
    int (*list_processes)(struct sources *sources, process_visitor *visit, exit_visitor *visit_exit,
                          void *context);
    int (*read_status)(struct sources *sources, pid_t tid, struct proc_status *status);
    /* NULL unless the listing tells the kinds of memory apart, and has owners. */
    int (*read_statm)(struct sources *sources, pid_t pid, struct proc_statm *statm);
    pid_t (*read_session)(pid_t pid);
    unsigned int (*read_audit_session)(pid_t pid);
    bool (*account_refuses_login)(uid_t uid);
    /* Has it answered off the tick. Returns it, or NULL after freeing it if too many wait. */
    struct inspection *(*inspect)(struct sources *sources, struct inspection *inspection);

    /* As pool_client_get(). Call it at each tick for as long as the pool is of interest. */
    const struct pool_reading *(*read_pool)(struct sources *sources,
                                            const struct process_reading *process, bool uses_gpu);
    /* Tells the listener of those that have been reported since the refresh. It waits this long at
     * most for any that are on their way. */
    void (*take_gpu_ooms)(struct sources *sources, double wait_seconds);

    int (*read_membership)(struct sources *sources, pid_t pid, struct cgroup_membership *out);
    /* Of a process that is gone, from the cgroup in its struct oom_kill. */
    int (*recall_membership)(struct sources *sources, const char *path,
                             struct cgroup_membership *out);
    int (*read_cgroup_memory)(struct sources *sources, const char *path, struct host_memory *out);
    bool (*cgroup_holds_only)(struct sources *sources, const char *path, pid_test *is_known,
                              const void *context);
    struct cgroup_limits (*read_cgroup_limits)(struct sources *sources,
                                               const struct cgroup_membership *membership);

    /* Adds the health of the probes and the devices, what they dropped, and the tree's counters. */
    void (*describe)(struct sources *sources, struct snapshot *snapshot);
    void (*free)(struct sources *sources);
};
