/* Each job's latest out-of-memory error on a GPU, kept for an hour after the job has ended. */
#pragma once

#include "monitor/jobs.h"

/* What was known of a process at its error. It may have gone by the time that its fate is known. */
struct failed_process {
    struct process_id id;
    char comm[COMM_SIZE];
    char device[DEVICE_SIZE];
    struct job_key job;
    struct job_description description;
};

struct failed_job {
    struct failed_process process;
    struct gpu_oom oom;
    double unrecorded_seconds; /* Since when no episode has had it as it stands; NAN if one has */
    bool has_episode;
    double oom_seconds, alive_seconds;
};

/* Zeroed is new. */
struct gpu_ooms {
    ARRAY_OF(struct failed_job) jobs;
    ARRAY_OF(struct failed_process) processes; /* The latest few */
    size_t jobs_dropped, processes_dropped;
};

void gpu_ooms_release(struct gpu_ooms *ooms);

/* Call at once, while the process can still be traced to its job. */
void gpu_ooms_note(struct gpu_ooms *ooms, const struct jobs *jobs, const struct process_id *id,
                   const struct gpu_oom *oom);

/* Call at each tick. */
void gpu_ooms_age(struct gpu_ooms *ooms, const struct jobs *jobs);

/* 0 or -ENOMEM. */
int gpu_ooms_publish(const struct gpu_ooms *ooms, struct snapshot *snapshot);
