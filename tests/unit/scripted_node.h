/*
 * A made-up node that stands in for the monitor's sources, so that a test plays hours of it in
 * milliseconds. A test starts processes, changes them between calls of play(), and looks at what
 * the monitor published. Sizes are in MiB, and rates are per hour.
 */
#pragma once

#include "base/macros.h"
#include "monitor/monitor.h"
#include "unit.h"

#define MINUTE 60.0
#define HOUR   3600.0

#define WALL_AT_BOOT 1.75e9

#define MAX_MAPPINGS 65530

#define SERVICE_UID 999 /* The one account that cannot log in */

#define GPU_COUNT 2
#define GPU_MIB   81920.0
#define GPU_0     "GPU-00000000-0000-0000-0000-000000000000"
#define GPU_1     "GPU-01000000-0000-0000-0000-000000000000"
#define MIG_1     "MIG-01000000-0000-0000-0000-000000000000"

#define SLURM_JOB(number) "/system.slice/slurmstepd.scope/job_" #number
#define CONTAINER_ID      "c0ffee00c0ffee00c0ffee00c0ffee00c0ffee00c0ffee00c0ffee00c0ffee00"

/* A figure, and how fast it changes. */
struct amount {
    double now;
    double per_hour;
};

struct scripted_pool {
    struct amount allocated, reserved; /* The latter is at least what the peaks need */
    double swing;                      /* A step allocates up to this much more, and frees it */
    double old_peak;
    bool is_releasable; /* What is reserved beyond those peaks */
    bool is_late;
};

struct scripted_process {
    const struct scripted_process *parent; /* NULL for a child of init */
    const char *comm;                      /* "python3" by default */
    const char *script;                    /* Its name by its command line; `comm` by default */
    const char *cgroup;                    /* By default its parent's, or a login session's */
    pid_t pid;                             /* The next free one by default */
    uid_t uid;
    bool leads_session;
    bool has_terminal;
    unsigned int audit_session;
    bool forked;         /* `anon` then starts as its parent's, and is shared with it */
    struct amount anon;  /* This and the next are its RSS */
    struct amount shmem; /* In /dev/shm, unless `in_memfd` */
    bool in_memfd;
    struct host_memory unlisted;    /* Shared memory and swap that per-CPU counters hide */
    struct amount written, faulted; /* So far, as in struct shm_signs */
    bool io_unreadable;
    struct amount copied; /* Inherited pages that it has written to */
    double copied_unseen; /* The same, with no fault that the probes saw */
    struct amount threads;
    struct amount descriptors;
    struct amount mappings;
    struct amount reserved;                   /* Mapped beyond `anon`, and never touched */
    double address_limit_mib, data_limit_mib; /* 0 for none. They kill nothing here */
    struct amount gpu[GPU_COUNT];             /* Outside the pool */
    struct scripted_pool pool[GPU_COUNT];     /* PyTorch numbers the GPUs the other way round */
    enum pool_state pool_state;
    bool pool_lacks_uuids;
    bool blocks_inspection; /* See use_inspector_thread() */
    bool cgroup_unreadable;
    bool is_on_v1; /* Where only systemd's own hierarchy has `cgroup` */

    /* The node keeps these. */
    bool alive;
    struct process_id id;
    double inherited_mib;
    unsigned int status_reads, statm_reads, sharing_reads, pool_reads;
};

struct scripted_cgroup {
    const char *path;
    double limit_mib;    /* 0 for none. Above it, the largest process in the cgroup is killed */
    struct amount files; /* In a tmpfs, and mapped by no process */
    struct amount kernel;
    struct amount zombies;
    double max_tasks; /* 0 for none */
    bool unreadable;  /* Its memory limit */
};

/* A test may change any of the first group, and reads the second. */
struct scripted_node {
    struct monitor_options options; /* The daemon's defaults. Read at the next (re)start */
    double total_mib;
    double dev_shm_mib;
    bool dev_shm_closed; /* Only its size can be read */
    double descriptor_limit;
    struct amount slab;
    struct amount files; /* In a tmpfs, and in no cgroup */
    bool has_probes;
    bool has_uvm;
    bool gpus_answer;
    bool gpus_use_host_memory;
    bool second_gpu_is_instance;
    int listing_error;
    bool history_is_locked; /* A monitor that starts inherits no episode */

    double seconds; /* Since boot */
    size_t ticks, limit_reads;
    struct snapshot *snapshot;          /* The latest */
    ARRAY_OF(struct episode_view) news; /* Every beginning and end, in order */
    ARRAY_OF(struct episode) episodes;  /* Each as it last stood, like the history */
    struct saved *saved;                /* Likewise */
    struct inspector inspector;
};

extern struct scripted_node node;

int node_set_up(void **state);
int node_tear_down(void **state);

#define NODE_TEST(name) cmocka_unit_test_setup_teardown(name, node_set_up, node_tear_down)

struct scripted_process *start_process(struct scripted_process process);
struct scripted_cgroup *add_cgroup(struct scripted_cgroup cgroup);

#define START(...)      start_process((struct scripted_process){__VA_ARGS__})
#define ADD_CGROUP(...) add_cgroup((struct scripted_cgroup){__VA_ARGS__})

void exit_process(struct scripted_process *process);
void exec_process(struct scripted_process *process, double anon_mib);
void oom_kill(struct scripted_process *process);
void send_uvm_event(const struct scripted_process *process, struct uvm_event event);
void send_gpu_oom(const struct scripted_process *process, struct gpu_oom oom);
void reload_uvm_driver(void);

/* Ticks until that much time has passed. It starts the monitor if none is running. */
void play(double seconds);
void play_ticks(size_t count);

/* As for `report --sync`. */
void catch_up(void);

/* Lets time pass with no tick, as when the monitor is stopped or not running. */
void pass_time(double seconds);

/* The next play() starts another, which inherits what this one had saved. */
void stop_monitor(bool cleanly);
void inherit_late(const struct episode *episode);

/* From now on a real inspector answers, and stays stuck on a process that `blocks_inspection`. */
void use_inspector_thread(void);
void await_blocked_inspection(void);

/* From the latest snapshot. These two are NULL if it was not exported. */
const struct process_view *find_process(const struct scripted_process *process);
const struct job_view *find_job(const char *id);

/* Fails the test unless there has been just one. */
const struct episode *only_episode(void);

/* These fail the test unless the process and its job were exported. */
const struct job_view *job_of(const struct scripted_process *process);
const struct verdict *verdict_of(const struct scripted_process *process); /* Its job's */
double job_mib(const struct scripted_process *process);
