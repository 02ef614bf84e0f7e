/* The table of jobs. */
#pragma once

#include "monitor/processes.h"

struct job {
    UT_hash_handle hh;
    struct job_key key;
    struct job *prev_awake, *next_awake;
    bool is_resting; /* See rest.h */
    char *cgroup;    /* Its memory cgroup, if it has one to itself */
    bool cgroup_shared;
    char *naming_path; /* As in its first member's cgroup_membership */
    char *host_unit;   /* For a tree that is a guest in a service, that service's ID */
    uid_t worker_uid;  /* For a service, as in struct service_process */
    pid_t eldest_pid;  /* Its member that started first; it may have gone since */
    uint64_t serial;
    uint64_t first_tick;
    struct process *members; /* As of this tick */
    size_t member_count;
    struct interest interest;
    bool has_restarted;        /* So an earlier run's state is not of its program */
    bool has_episode;          /* Set at each tick of one, so that the job is judged at the next */
    double cgroup_bytes;       /* For screening: shared memory can be in no process's RSS */
    struct judged_job *judged; /* While it is judged. The table does not own it */
    struct job *next_ended;
};

struct jobs {
    struct job *table; /* By key */
    struct job *awake;
    struct job *ended; /* Since the last jobs_free_ended() */
    struct processes *processes;
    const struct tick *tick;
    const struct monitor_options *options;
    struct sources *sources;
    struct saved *const *inherited;
    struct job *only; /* With one_job */
    bool has_evicted; /* Some processes have lost their job at this tick */
    size_t judged_count;
    uint64_t serial;
};

#define FOR_EACH_AWAKE_JOB(job, jobs)                                                              \
    for (struct job * (job) = (jobs)->awake; (job); (job) = (job)->next_awake)
#define FOR_EACH_MEMBER(process, job)                                                              \
    for (struct process * (process) = (job)->members; (process); (process) = (process)->next_member)

struct job *jobs_find(const struct jobs *jobs, const struct job_key *key);

/* Finds and wakes one, or makes it; NULL when out of memory. */
struct job *jobs_get(struct jobs *jobs, const struct job_key *key);

/* With all its members. To wake one that is awake does nothing. */
void jobs_rest(struct jobs *jobs, struct job *job);
void jobs_wake(struct jobs *jobs, struct job *job);

/* Wakes the process's job. Also for processes.wake. */
void jobs_wake_member(void *context, struct process *process);

/* Names a job's saved state. Returns `out`. */
char *jobs_state_key(char out[SERIES_KEY_SIZE], const struct job_key *job);

/* Whether an earlier run was judging the job. */
bool jobs_is_inherited(const struct jobs *jobs, const struct job_key *job);

/* For processes.on_exec. A program that execs on its own starts afresh as a job too. */
void jobs_note_exec(void *context, struct process *process);

/* Moves it to `ended`. */
void jobs_end(struct jobs *jobs, struct job *job);

/* Moves every job to `ended`. */
void jobs_end_all(struct jobs *jobs);

void jobs_free_ended(struct jobs *jobs);
