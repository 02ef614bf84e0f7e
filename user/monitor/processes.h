/* The table of processes: who is alive, and how much memory each has. */
#pragma once

#include "monitor/selection.h"
#include "monitor/series_set.h"

/* A process that is not judged has its slow chores at multiples of this, offset by its PID. */
#define QUIET_TURN_TICKS 360

struct job;

struct process {
    UT_hash_handle hh;
    struct process_reading reading;
    struct process *prev, *next; /* Among the awake, or else in its list of the resting */
    bool is_resting;             /* See rest.h */
    uint64_t seen_listing;
    uint64_t first_tick;
    uint64_t placed_tick;

    struct host_memory memory; /* From /proc; as of the last time that anything changed */
    double hidden_bytes;       /* What that showed beyond the rough reading */
    bool memory_stale;
    bool status_stale; /* More than its anonymous memory may have changed */
    bool has_uid;      /* It is read along with the memory */
    uid_t uid;         /* A setuid or setgid program counts as root's */
    bool uses_gpu;
    bool may_have_pool;
    struct pool_reading *pool; /* Once anything is known of one */
    double shared_bytes;       /* Inherited pages that it has not yet copied; NAN until estimated */
    double copy_faults_taken;  /* Off those */
    double bytes_at_limit_reading; /* Its footprint when its job's cgroups were last read */

    struct job *job;
    struct process *next_member;
    struct interest interest;
    struct series_set *series; /* While it is judged */
};

struct processes {
    struct process *table; /* By PID */
    struct process *awake;
    struct process *resting[QUIET_TURN_TICKS]; /* By PID, modulo their number */
    double resting_shmem_bytes;                /* Rough */
    const struct tick *tick;
    const struct monitor_options *options;
    struct sources *sources;
    struct saved *const *inherited;
    struct selection selection;
    uint64_t listings;
    double pools_dropped;
    void (*wake)(void *context, struct process *process);    /* Before it changes or goes */
    void (*on_exec)(void *context, struct process *process); /* Before it is dropped */
    void *context;
};

#define FOR_EACH_AWAKE_PROCESS(process, processes)                                                 \
    for (struct process * (process) = (processes)->awake; (process); (process) = (process)->next)

struct process *processes_find(const struct processes *processes, pid_t pid);

/* Brings the table up to date. Returns 0 or a negative errno. */
int processes_list(struct processes *processes);

/* Screens the awake, and judges those that matter. */
void processes_judge(struct processes *processes, struct devices *devices);

/* As processes_list(), between two ticks. */
int processes_list_again(struct processes *processes);

/* For jobs.c, which does it to all the members of a job. One that is woken comes first. */
void processes_rest(struct processes *processes, struct process *process);
void processes_wake(struct processes *processes, struct process *process);

/* Any resting process whose turn it is at this tick; or NULL. */
struct process *processes_resting_and_due(const struct processes *processes);

void processes_clear(struct processes *processes);

/* Cheap, and good for screening only. */
double process_rough_bytes(const struct process *process);

/* Good for a verdict. Reads /proc if the process has done anything since the last time. */
const struct host_memory *process_memory(struct process *process, struct sources *sources);

double process_start_boot_seconds(const struct process *process);
