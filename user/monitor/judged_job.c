#include "monitor/judged_job.h"

#include <math.h>
#include <stdlib.h>

#include "base/text.h"

static char *key_of(char key[SERIES_KEY_SIZE], const struct job *job)
{
    return text_format(key, SERIES_KEY_SIZE, "%s %s", job_kind_names[job->key.kind], job->key.id);
}

bool judged_job_is_inherited(const struct jobs *jobs, const struct job *job)
{
    char key[SERIES_KEY_SIZE];

    return *jobs->inherited && series_set_is_inherited(*jobs->inherited, key_of(key, job));
}

struct judged_job *judged_job_new(const struct jobs *jobs, const struct job *job)
{
    struct judged_job *judged = calloc(1, sizeof(*judged));
    double start_boot_seconds = job->members ? INFINITY : 0;
    char key[SERIES_KEY_SIZE];

    FOR_EACH_MEMBER(process, job)
        start_boot_seconds = fmin(start_boot_seconds, process_start_boot_seconds(process));
    if (judged)
        judged->series = series_set_new(jobs->options, jobs->inherited, key_of(key, job),
                                        start_boot_seconds, true);
    if (!judged || !judged->series) {
        free(judged);
        return NULL;
    }
    series_set_restore_piece(judged->series, "parts", &judged->cause.history,
                             sizeof(judged->cause.history));
    return judged;
}

void judged_job_drop(struct job *job)
{
    if (!job->judged)
        return;
    inspection_release(job->judged->inspection);
    series_set_free(job->judged->series);
    free(job->judged);
    job->judged = NULL;
}

void judged_job_save(const struct judged_job *judged, const struct tick *tick, struct saved **table)
{
    struct sharing_memo memo = footprint_memo(&judged->footprint);

    series_set_save(judged->series, tick, table);
    if (judged->footprint.shares)
        series_set_save_piece(judged->series, tick, table, "sharing", &memo, sizeof(memo));
    if (series_set_is_growing(judged->series))
        series_set_save_piece(judged->series, tick, table, "parts", &judged->cause.history,
                              sizeof(judged->cause.history));
}

/* This and the next return whether the footprint has a new correction. */
static bool recall_sharing(struct judged_job *judged)
{
    struct sharing_memo memo;
    bool found = series_set_restore_piece(judged->series, "sharing", &memo, sizeof(memo));

    if (found)
        footprint_recall(&judged->footprint, &memo);
    return found;
}

static bool take_answers(struct judged_job *judged, const struct jobs *jobs, size_t sharing_jobs)
{
    struct inspection *inspection = judged->inspection;

    if (!inspection || !inspection_is_answered(inspection))
        return false;

    bool measured = inspection->sharer_count > 0;

    if (inspection->describe_pid && inspection->description.name[0])
        judged->name.description = inspection->description;
    if (inspection->shm_room_pid)
        shm_watch_add(&judged->limit.shm, inspection->shm_room_pid, &inspection->shm_room,
                      judged->footprint.memory.shmem_bytes);
    if (measured)
        footprint_take_answer(&judged->footprint, jobs, inspection, sharing_jobs);
    inspection_release(inspection);
    judged->inspection = NULL;
    return measured;
}

static void ask_questions(const struct jobs *jobs, struct job *job)
{
    struct judged_job *judged = job->judged;
    bool measure = footprint_wants_measuring(&judged->footprint, jobs->tick);
    bool shm_grows = judged->cause.host.cause == CAUSE_SHARED_MEMORY;

    if (!shm_grows)
        judged->limit.shm.pid = 0;
    if (judged->inspection && inspection_is_stranded(judged->inspection)) {
        inspection_release(judged->inspection);
        judged->inspection = NULL;
        judged->name.asked = false;
    }
    if (judged->inspection || (judged->name.asked && !measure && !shm_grows))
        return;

    struct inspection *inspection = inspection_new(measure ? job->member_count : 0);

    if (!inspection)
        return;
    inspection->job = job->key;
    inspection->describe_pid = judged->name.asked ? 0 : judged->name.main.pid;
    inspection->shm_room_pid = shm_grows ? judged->cause.host.pid : 0;
    if (measure)
        footprint_ask(&judged->footprint, job, inspection);
    judged->inspection = jobs->sources->inspect(jobs->sources, inspection);
    judged->name.asked |= judged->inspection != NULL;
}

void judged_job_conclude(const struct jobs *jobs, struct job *job, const struct host_memory *host,
                         const struct gpu_usage *gpus)
{
    struct judged_job *judged = job->judged;
    struct series_set *series = judged->series;

    series_set_observe(series, jobs->tick, host, gpus);
    series->usage.host_estimated = judged->footprint.estimated;
    parts_history_add(&judged->cause.history, &judged->footprint.parts);
    job_cause_update(&judged->cause, job, &judged->name, &series->host->view.verdict);
    series->host->limit =
        job_limit_find(&judged->limit, jobs, job, judged->cause.host.pid ?: judged->name.main.pid,
                       &series->host->view);
    series_set_conclude(series);
    judged->finding =
        job_cause_finding(&judged->cause, job, &judged->name, &series->lead->view.verdict);
}

void judged_job_update(const struct jobs *jobs, struct job *job, struct devices *devices,
                       size_t sharing_jobs)
{
    struct judged_job *judged = job->judged;
    struct footprint *footprint = &judged->footprint;
    bool is_new = !judged->name.main.pid;
    struct gpu_usage gpus;

    footprint_update(footprint, jobs, job);
    if (is_new ? recall_sharing(judged) : take_answers(judged, jobs, sharing_jobs))
        footprint_update(footprint, jobs, job);
    job_restart_update(&judged->restart, jobs, &judged->name.main, judged->series->host->view.bytes,
                       footprint->parts.footprint_bytes);
    job_name_update(&judged->name, job);

    devices_begin_usage(devices, &gpus);
    FOR_EACH_MEMBER(process, job)
        devices_add_usage(devices, &process->reading, &gpus);
    judged_job_conclude(jobs, job, &footprint->memory, &gpus);
    ask_questions(jobs, job);
}
