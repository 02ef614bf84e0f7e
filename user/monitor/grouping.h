/* Which process is in which job. */
#pragma once

#include "monitor/jobs.h"

/* Places new processes, lists each job's members, and moves empty jobs to `ended`. */
void grouping_update(struct jobs *jobs);

/*
 * The job of a process that may be too new, or too dead, to be in the table. `last_cgroup` is as in
 * struct oom_kill, or NULL.
 */
struct job_key grouping_identify(const struct jobs *jobs, const struct process_id *id,
                                 pid_t parent_pid, const char *last_cgroup);

/* From then on, its place is reviewed only now and then. */
bool grouping_has_settled(const struct jobs *jobs, const struct process *process);
