#include "monitor/rest.h"

#include "monitor/grouping.h"

static bool is_uninteresting(const struct interest *interest)
{
    return interest->known && interest->until_seconds == 0;
}

/* Only a tree can: the others have cgroups, which change by themselves. */
static bool can_rest(const struct jobs *jobs, const struct job *job)
{
    if (job->judged || job->key.kind != JOB_TREE || job->cgroup || job->naming_path ||
        job->host_unit || job->has_episode || !is_uninteresting(&job->interest))
        return false;
    FOR_EACH_MEMBER(process, job)
        if (!is_uninteresting(&process->interest) || process->may_have_pool ||
            !grouping_has_settled(jobs, process))
            return false;
    return true;
}

void rest_begin(struct jobs *jobs)
{
    for (struct job *job = jobs->awake, *next; job; job = next) {
        next = job->next_awake;
        if (can_rest(jobs, job))
            jobs_rest(jobs, job);
    }
}

void rest_end_for_process(struct jobs *jobs, pid_t pid)
{
    struct process *process = processes_find(jobs->processes, pid);

    if (process)
        jobs_wake_member(jobs, process);
}

void rest_end_for_all(struct jobs *jobs)
{
    for (struct job *job = jobs->table; job; job = job->hh.next)
        jobs_wake(jobs, job);
}

void rest_end_where_due(struct jobs *jobs)
{
    const struct device_readings *devices = &jobs->sources->devices;
    size_t entry_count = devices->report ? devices->report->entry_count : 0;

    for (struct process *process; (process = processes_resting_and_due(jobs->processes));)
        jobs_wake_member(jobs, process);
    /* No table finds a process by those PIDs, and a container has few. */
    if (entry_count && devices->report_needs_host_pids)
        rest_end_for_all(jobs);
    for (size_t i = 0; i < entry_count; i++)
        rest_end_for_process(jobs, devices->report->entries[i].pid);
}
