#include "monitor/publish.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "monitor/judged_job.h"

/* Places are given out before judging, so one that has just raised an alarm has none yet. */
static const struct series_set *exported(const struct interest *interest,
                                         const struct series_set *set)
{
    return interest->exported || (interest->within_cap && series_set_is_alarm(set)) ? set : NULL;
}

static const struct series_set *exported_process(const struct process *process)
{
    return process->job ? exported(&process->interest, process->series) : NULL;
}

static const struct series_set *exported_job(const struct job *job)
{
    return job->judged ? exported(&job->interest, job->judged->series) : NULL;
}

static size_t count_series(const struct series_set *set)
{
    size_t count = 0;

    FOR_EACH_SERIES(series, set)
        count++;
    return count;
}

/* The history keeps these, for a line of each process in an episode's chart. */
static bool carries_samples(const struct jobs *jobs, const struct process *process)
{
    const struct job *job = process->job;

    return jobs->options->with_samples || (job && job->member_count > 1 && job->judged &&
                                           series_set_is_alarm(job->judged->series));
}

/* All at once, since the views point to the series. */
static bool allocate(struct snapshot *snapshot, const struct jobs *jobs)
{
    size_t job_count = 0, process_count = 0, series_count = 0, sampled_count = 0;

    FOR_EACH_AWAKE_JOB(job, jobs) {
        job_count += exported_job(job) != NULL;
        series_count += count_series(exported_job(job));
    }
    sampled_count = jobs->options->with_samples ? series_count : 0;
    FOR_EACH_AWAKE_PROCESS(process, jobs->processes) {
        process_count += exported_process(process) != NULL;
        series_count += count_series(exported_process(process));
        if (carries_samples(jobs, process))
            sampled_count += count_series(exported_process(process));
    }
    return ARRAY_RESERVE(&snapshot->jobs, job_count, SIZE_MAX) &&
           ARRAY_RESERVE(&snapshot->processes, process_count, SIZE_MAX) &&
           ARRAY_RESERVE(&snapshot->series, series_count, SIZE_MAX) &&
           ARRAY_RESERVE(&snapshot->samples, sampled_count, SIZE_MAX);
}

static struct memory_view view_of(const struct series_set *set, struct snapshot *snapshot,
                                  bool with_samples)
{
    struct memory_view view = {.usage = set->usage};

    FOR_EACH_SERIES(series, set) {
        struct series_view *copy = &snapshot->series.items[snapshot->series.count++];

        *copy = series->view;
        copy->samples = with_samples ? ARRAY_ADD(&snapshot->samples, snapshot->samples.capacity,
                                                 series->samples)
                                     : NULL;
        if (view.series.count++ == 0)
            view.series.items = copy;
        if (series == set->lead)
            view.lead = copy;
    }
    return view;
}

int publish_memory(struct snapshot *snapshot, const struct jobs *jobs)
{
    if (!allocate(snapshot, jobs))
        return -ENOMEM;
    snapshot->processes_seen = HASH_COUNT(jobs->processes->table);
    FOR_EACH_AWAKE_JOB(job, jobs) {
        if (!exported_job(job))
            continue;
        snapshot->jobs.items[snapshot->jobs.count++] = (struct job_view){
            .memory = view_of(job->judged->series, snapshot, jobs->options->with_samples),
            .key = job->key,
            .description = job->judged->name.description,
            .main_pid = job->judged->name.main.pid,
            .process_count = job->member_count,
            .finding = job->judged->finding,
        };
    }
    FOR_EACH_AWAKE_PROCESS(process, jobs->processes) {
        if (!exported_process(process))
            continue;

        struct process_view *view = &snapshot->processes.items[snapshot->processes.count++];

        view->memory = view_of(process->series, snapshot, carries_samples(jobs, process));
        view->id = process->reading.id;
        view->job = process->job->key;
        view->is_owners = process->has_uid && process->job->judged &&
                          process->uid == process->job->judged->name.description.owner_uid;
        view->counters = process->reading.counters;
        memcpy(view->comm, process->reading.comm, COMM_SIZE);
    }
    return 0;
}

static bool is_due(const struct series_set *set, uint64_t number, int part)
{
    return part == STATE_ALL_PARTS || (int)(number % STATE_PARTS) == part ||
           series_set_has_news(set);
}

void publish_state(struct snapshot *snapshot, const struct jobs *jobs, int part)
{
    FOR_EACH_AWAKE_JOB(job, jobs)
        if (job->judged && is_due(job->judged->series, job->serial, part))
            judged_job_save(job->judged, jobs->tick, &snapshot->saved);
    FOR_EACH_AWAKE_PROCESS(process, jobs->processes)
        if (process->series && is_due(process->series, (uint64_t)process->reading.id.pid, part))
            series_set_save(process->series, jobs->tick, &snapshot->saved);
    if (snapshot->saved && jobs->options->root_pid)
        saved_mark_selection(&snapshot->saved, jobs->options->root_pid, jobs->tick->boot_seconds);
}
