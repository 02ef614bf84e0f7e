#include "monitor/jobs.h"

#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#include "base/text.h"

static size_t key_size(const struct job_key *key)
{
    return offsetof(struct job_key, id) + strlen(key->id);
}

struct job *jobs_find(const struct jobs *jobs, const struct job_key *key)
{
    struct job *job = NULL;

    HASH_FIND(hh, jobs->table, key, key_size(key), job);
    return job;
}

static void add_to_awake(struct jobs *jobs, struct job *job)
{
    DL_APPEND2(jobs->awake, job, prev_awake, next_awake);
}

static void take_from_awake(struct jobs *jobs, struct job *job)
{
    // NOLINTNEXTLINE(clang-analyzer-core.NullDereference)
    DL_DELETE2(jobs->awake, job, prev_awake, next_awake);
}

void jobs_rest(struct jobs *jobs, struct job *job)
{
    take_from_awake(jobs, job);
    job->is_resting = true;
    FOR_EACH_MEMBER(process, job)
        processes_rest(jobs->processes, process);
}

void jobs_wake(struct jobs *jobs, struct job *job)
{
    if (!job->is_resting)
        return;
    add_to_awake(jobs, job);
    job->is_resting = false;
    FOR_EACH_MEMBER(process, job)
        processes_wake(jobs->processes, process);
}

void jobs_wake_member(void *context, struct process *process)
{
    if (process->is_resting)
        jobs_wake(context, process->job);
}

struct job *jobs_get(struct jobs *jobs, const struct job_key *key)
{
    struct job *job = jobs_find(jobs, key);

    if (job)
        jobs_wake(jobs, job);
    if (job || !(job = calloc(1, sizeof(*job))))
        return job;
    job->key = *key;
    job->serial = jobs->serial++;
    job->first_tick = jobs->tick->number;
    HASH_ADD(hh, jobs->table, key, key_size(key), job);
    add_to_awake(jobs, job);
    return job;
}

char *jobs_state_key(char out[SERIES_KEY_SIZE], const struct job_key *job)
{
    return text_format(out, SERIES_KEY_SIZE, "%s %s", job_kind_names[job->kind], job->id);
}

bool jobs_is_inherited(const struct jobs *jobs, const struct job_key *job)
{
    char key[SERIES_KEY_SIZE];

    return *jobs->inherited && series_set_is_inherited(*jobs->inherited, jobs_state_key(key, job));
}

void jobs_end(struct jobs *jobs, struct job *job)
{
    jobs_wake(jobs, job);
    take_from_awake(jobs, job);
    HASH_DEL(jobs->table, job); // NOLINT(clang-analyzer-core.NullDereference)
    job->members = NULL;
    job->next_ended = jobs->ended;
    jobs->ended = job;
}

void jobs_note_exec(void *context, struct process *process)
{
    struct jobs *jobs = context;
    struct job *job = process->job;

    if (job && job != jobs->only && job->key.kind == JOB_TREE && job->member_count == 1)
        jobs_end(jobs, job);
}

void jobs_free_ended(struct jobs *jobs)
{
    while (jobs->ended) {
        struct job *job = jobs->ended;

        jobs->ended = job->next_ended;
        free(job->cgroup);
        free(job->naming_path);
        free(job->host_unit);
        free(job);
    }
}

void jobs_end_all(struct jobs *jobs)
{
    while (jobs->table)
        jobs_end(jobs, jobs->table);
}
