/*
 * One process, from /proc. None of these takes the process's mmap lock, so none can stall it or
 * be stalled by it. On recent kernels, though, its stat file waits for an exec to finish.
 * Failures are negative errno values.
 */
#pragma once

#include <stddef.h>

#include "base/kept_files.h"
#include "model/reading.h"

struct proc_stat {
    char comm[COMM_SIZE];
    char state;
    pid_t parent_pid;
    bool has_terminal;
    bool kernel_thread;
    bool forked;
    unsigned int threads;
    double minor_faults;
    uint64_t start_ticks;
    uint64_t stack_address; /* Changes at exec; 0 for other users' processes */
    double rss_bytes;
    int exit_status; /* Of a zombie, as wait() gives it */
};

struct proc_status {
    struct host_memory memory; /* NAN once the process has let go of it */
    pid_t tgid;
    pid_t parent_pid;
    uid_t uid;
    gid_t gid;
    bool is_set_id; /* It acts as another user or group than those */
    double threads;
};

/* A part of what its status says, at a fraction of the cost. */
struct proc_statm {
    double anon_bytes;
    double file_and_shmem_bytes;
};

int proc_parse_stat(const char *text, struct proc_stat *stat);
int proc_parse_status(const char *text, struct proc_status *status);
/* Fails once the process has let go of its memory. */
int proc_parse_statm(const char *text, struct proc_statm *statm);
/* Unlike its status, this blocks while the process is stuck in exec. */
int proc_read_stat(pid_t pid, struct proc_stat *stat);
int proc_read_status(pid_t pid, struct proc_status *status);
int proc_reread_status(struct kept_files *files, pid_t pid, struct proc_status *status);
int proc_reread_statm(struct kept_files *files, pid_t pid, struct proc_statm *statm);

/* PAM gives each login a new one. 0 for none, or if the process has gone. */
unsigned int proc_read_audit_session(pid_t pid);

/* True for a live user process. Otherwise logs what the ID is instead. */
bool proc_check_target(pid_t pid);

/* As a listing has it. */
int proc_read_process(pid_t pid, struct process_reading *reading);

/* Goes through every process. Only a lack of memory or descriptors, or -ECANCELED, ends it early.
 */
int proc_visit_pids(int (*visit)(void *context, pid_t pid), void *context);

/* Whether /proc shows our own PID namespace, and whether that is the node's first. */
bool proc_is_ours(void);
#define PROC_NOT_OURS "/proc shows another PID namespace; mount this one's"
bool proc_in_host_namespace(void);

/* Whether we have CAP_SYS_PTRACE, which other users' smaps_rollup needs. */
bool proc_may_inspect_others(void);
