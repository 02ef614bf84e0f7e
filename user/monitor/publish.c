#include "monitor/publish.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "monitor/dossier.h"

/* Places are given out before judging, so one that has just begun to grow has none yet. */
static const struct subject *exported(const struct interest *interest,
                                      const struct subject *subject)
{
    return interest->exported || (interest->within_cap && subject_is_growing(subject)) ? subject
                                                                                       : NULL;
}

static const struct subject *exported_process(const struct process *process)
{
    return process->job ? exported(&process->interest, process->subject) : NULL;
}

static const struct subject *exported_job(const struct job *job)
{
    return job->dossier ? exported(&job->interest, job->dossier->subject) : NULL;
}

static size_t count_series(const struct subject *subject)
{
    size_t count = 0;

    for (const struct series *series = subject ? subject->series : NULL; series;
         series = series->next)
        count++;
    return count;
}

static int allocate(struct snapshot *snapshot, const struct jobs *jobs)
{
    /* One more of each, so that none is of size zero. */
    size_t job_count = 1;
    size_t process_count = 1;
    size_t series_count = 1;

    FOR_EACH_JOB(job, jobs) {
        job_count += exported_job(job) != NULL;
        series_count += count_series(exported_job(job));
    }
    FOR_EACH_PROCESS(process, jobs->processes) {
        process_count += exported_process(process) != NULL;
        series_count += count_series(exported_process(process));
    }
    snapshot->jobs = reallocarray(NULL, job_count, sizeof(*snapshot->jobs));
    snapshot->processes = reallocarray(NULL, process_count, sizeof(*snapshot->processes));
    snapshot->series = reallocarray(NULL, series_count, sizeof(*snapshot->series));
    if (jobs->tick->options->with_samples)
        snapshot->sample_buffers =
            reallocarray(NULL, series_count, sizeof(*snapshot->sample_buffers));
    return snapshot->jobs && snapshot->processes && snapshot->series &&
                   (snapshot->sample_buffers || !jobs->tick->options->with_samples)
               ? 0
               : -ENOMEM;
}

static struct memory_view view_of(const struct subject *subject, struct snapshot *snapshot,
                                  size_t *series_used)
{
    struct memory_view view = {.usage = subject->usage, .series = snapshot->series + *series_used};

    for (const struct series *series = subject->series; series; series = series->next) {
        size_t index = (*series_used)++;

        snapshot->series[index] = series->view;
        if (snapshot->sample_buffers) {
            snapshot->sample_buffers[index] = series->samples;
            snapshot->series[index].samples = &snapshot->sample_buffers[index];
        }
        if (series == subject->lead)
            view.lead = &snapshot->series[index];
        view.series_count++;
    }
    return view;
}

int publish_subjects(struct snapshot *snapshot, const struct jobs *jobs)
{
    size_t series_used = 0;
    int err = allocate(snapshot, jobs);

    if (err)
        return err;
    FOR_EACH_JOB(job, jobs) {
        if (!exported_job(job))
            continue;
        snapshot->jobs[snapshot->job_count++] = (struct job_view){
            .memory = view_of(job->dossier->subject, snapshot, &series_used),
            .key = job->key,
            .description = job->dossier->description,
            .main_pid = job->dossier->main.pid,
            .process_count = job->member_count,
            .finding = job->dossier->finding,
        };
    }
    FOR_EACH_PROCESS(process, jobs->processes) {
        snapshot->processes_seen++;
        if (!exported_process(process))
            continue;

        struct process_view *view = &snapshot->processes[snapshot->process_count++];

        view->memory = view_of(process->subject, snapshot, &series_used);
        view->id = process->reading.id;
        view->job = process->job->key;
        view->counters = process->reading.counters;
        memcpy(view->comm, process->reading.comm, COMM_SIZE);
    }
    return 0;
}

static bool is_due(const struct subject *subject, uint64_t number, int part)
{
    return part == STATE_ALL_PARTS || (int)(number % STATE_PARTS) == part ||
           subject_has_news(subject);
}

void publish_state(struct snapshot *snapshot, const struct jobs *jobs, int part)
{
    FOR_EACH_JOB(job, jobs)
        if (job->dossier && is_due(job->dossier->subject, job->serial, part))
            dossier_save(job->dossier, jobs->tick, &snapshot->saved);
    FOR_EACH_PROCESS(process, jobs->processes)
        if (process->subject && is_due(process->subject, (uint64_t)process->reading.id.pid, part))
            subject_save(process->subject, jobs->tick, &snapshot->saved);
}
