#include "monitor/jobs.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "host/identity.h"

/* A process is moved to its cgroup and its session soon after it starts, and seldom later. */
#define SETTLING_TICKS      2
#define JUDGED_REVIEW_TICKS 60
#define QUIET_REVIEW_TICKS  720
#define MAX_ANCESTORS       64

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

struct job *jobs_get(struct jobs *jobs, const struct job_key *key)
{
    struct job *job = jobs_find(jobs, key);

    if (job || !(job = calloc(1, sizeof(*job))))
        return job;
    job->key = *key;
    job->serial = jobs->serial++;
    job->first_tick = jobs->tick->number;
    HASH_ADD(hh, jobs->table, key, key_size(key), job);
    return job;
}

static void end(struct jobs *jobs, struct job *job)
{
    HASH_DEL(jobs->table, job); // NOLINT(clang-analyzer-core.NullDereference)
    job->members = NULL;
    job->next_ended = jobs->ended;
    jobs->ended = job;
}

static struct job_key tree_key(const struct process_id *root)
{
    struct job_key key = {JOB_TREE, ""};

    text_format(key.id, sizeof(key.id), "%d-%llu", root->pid,
                (unsigned long long)root->start_ticks);
    return key;
}

void jobs_note_exec(void *context, struct process *process)
{
    struct jobs *jobs = context;
    struct job *job = process->job;

    if (job && job != jobs->only && job->key.kind == JOB_TREE && job->member_count == 1)
        end(jobs, job);
}

/* A job's cgroup counts for it only if we see all of it, and all of it is in there. */
static void note_cgroup(const struct jobs *jobs, struct job *job, const char *path)
{
    if (jobs->options->root_pid || (*path && job->cgroup && strcmp(job->cgroup, path) != 0))
        job->cgroup_shared = true;
    if (job->cgroup_shared) {
        free(job->cgroup);
        job->cgroup = NULL;
    } else if (!job->cgroup && *path) {
        job->cgroup = strdup(path);
    }
}

/* A service's memory.stat includes any container below it, and is then not the service's own. */
static void note_enclosing_unit(struct jobs *jobs, const struct cgroup_membership *membership)
{
    const char *end = strstr(membership->process_path, ".service/");
    char path[CGROUP_PATH_SIZE];

    if (!end || membership->job.kind == JOB_UNIT)
        return;
    text_copy(path, (size_t)(end - membership->process_path) + sizeof(".service"),
              membership->process_path);

    struct job_key key = identity_from_cgroup(path).job;
    struct job *unit = key.kind == JOB_UNIT ? jobs_get(jobs, &key) : NULL;

    if (unit) {
        unit->cgroup_shared = true;
        note_cgroup(jobs, unit, "");
    }
}

/* Whoever has a cgroup delegated names those below it, and could copy another job's ID. */
static bool is_imitation(const struct jobs *jobs, const struct cgroup_membership *membership)
{
    const struct job *job = jobs_find(jobs, &membership->job);

    return job && job->naming_path && *membership->naming_path &&
           strcmp(job->naming_path, membership->naming_path) != 0;
}

/* A job that took the name before root's own cgroup was seen ends, and its members are placed anew.
 */
static void evict_imitation(struct jobs *jobs, const struct cgroup_membership *membership)
{
    struct job *job = jobs_find(jobs, &membership->job);

    if (!job || !job->naming_path || !*job->naming_path || *membership->naming_path)
        return;
    FOR_EACH_PROCESS(process, jobs->processes)
        if (process->job == job)
            process->job = NULL;
    end(jobs, job);
}

static bool joins_parent(const struct jobs *jobs, const struct process *parent, pid_t pid)
{
    if (!parent || parent->reading.id.pid == 1 || !parent->job ||
        parent->job->key.kind != JOB_TREE || identity_starts_jobs(parent->reading.comm))
        return false;
    return jobs->sources->read_session(pid) != pid || identity_starts_workers(parent->reading.comm);
}

static struct job_key key_for(const struct jobs *jobs, const struct process_id *id,
                              const struct process *parent, struct cgroup_membership *membership)
{
    int err = jobs->sources->read_membership(jobs->sources, id->pid, membership);

    if (membership->job.kind != JOB_TREE && !is_imitation(jobs, membership))
        return membership->job;
    /* The cgroup of a process that is exiting can no longer be read. */
    bool unreadable = err || strcmp(membership->process_path, "/") == 0;

    if (unreadable && parent && parent->job && parent->job->key.kind != JOB_TREE)
        return parent->job->key;
    return joins_parent(jobs, parent, id->pid) ? parent->job->key : tree_key(id);
}

static void place(struct jobs *jobs, struct process *process)
{
    const struct tick *tick = jobs->tick;
    const struct process *parent = processes_find(jobs->processes, process->reading.parent_pid);
    struct cgroup_membership membership;

    process->placed_tick = tick->number;
    if (jobs->only) {
        process->job = jobs->only;
        return;
    }

    struct job_key key = key_for(jobs, &process->reading.id, parent, &membership);
    bool settled = tick->number >= process->first_tick + SETTLING_TICKS;
    bool orphaned = !parent || parent->reading.id.pid == 1;

    evict_imitation(jobs, &membership);
    /* A tree keeps its processes when their parents exit. No job loses one to a failed read. */
    if (process->job && key.kind == JOB_TREE &&
        (process->job->key.kind != JOB_TREE || settled || orphaned))
        return;
    process->job = jobs_get(jobs, &key) ?: process->job;
    if (process->job && key.kind != JOB_TREE) {
        if (!process->job->naming_path && same_job(&key, &membership.job))
            process->job->naming_path = strdup(membership.naming_path);
        note_cgroup(jobs, process->job, membership.job_path);
        note_enclosing_unit(jobs, &membership);
    }
    if (jobs->options->one_job)
        jobs->only = process->job;
}

static bool needs_placing(const struct jobs *jobs, const struct process *process)
{
    const struct tick *tick = jobs->tick;
    uint64_t period = process->series ? JUDGED_REVIEW_TICKS : QUIET_REVIEW_TICKS;
    /* Those that we found at the start had long settled, but for a few. */
    bool settling = tick->number < process->first_tick + SETTLING_TICKS &&
                    tick->boot_seconds - process_start_boot_seconds(process) <
                        SETTLING_TICKS * jobs->options->interval_seconds;

    return process->placed_tick != tick->number &&
           (!process->job || settling || series_set_has_news(process->series) ||
            tick_is_turn(tick, period, (uint64_t)process->reading.id.pid));
}

/* A parent is placed before its children, whatever their PIDs. */
static void place_with_ancestors(struct jobs *jobs, struct process *process)
{
    struct process *line[MAX_ANCESTORS];
    size_t count = 0;

    for (; process && count < MAX_ANCESTORS && needs_placing(jobs, process);
         process = processes_find(jobs->processes, process->reading.parent_pid))
        line[count++] = process;
    while (count)
        place(jobs, line[--count]);
}

void jobs_regroup(struct jobs *jobs)
{
    FOR_EACH_JOB(job, jobs) {
        job->members = NULL;
        job->member_count = 0;
    }
    FOR_EACH_PROCESS(process, jobs->processes)
        place_with_ancestors(jobs, process);
    FOR_EACH_PROCESS(process, jobs->processes) {
        if (process->job) {
            process->next_member = process->job->members;
            process->job->members = process;
            process->job->member_count++;
        }
    }
    for (struct job *job = jobs->table, *next; job; job = next) {
        next = job->hh.next;
        if (job->member_count || job->key.kind == JOB_NODE)
            continue;
        if (job == jobs->only)
            jobs->only = NULL;
        end(jobs, job);
    }
}

struct job_key jobs_identify(const struct jobs *jobs, const struct process_id *id, pid_t parent_pid)
{
    const struct process *process = processes_find(jobs->processes, id->pid);
    struct cgroup_membership membership;

    if (jobs->only)
        return jobs->only->key;
    if (process && process->job && process->reading.id.start_ticks == id->start_ticks)
        return process->job->key;
    return key_for(jobs, id, processes_find(jobs->processes, parent_pid), &membership);
}

void jobs_free_ended(struct jobs *jobs)
{
    while (jobs->ended) {
        struct job *job = jobs->ended;

        jobs->ended = job->next_ended;
        free(job->cgroup);
        free(job->naming_path);
        free(job);
    }
}

void jobs_end_all(struct jobs *jobs)
{
    while (jobs->table)
        end(jobs, jobs->table);
}
