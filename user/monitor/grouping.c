#include "monitor/grouping.h"

#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#include "base/text.h"
#include "host/identity.h"
#include "host/schedulers.h"
#include "monitor/service_role.h"

/* A process is moved to its cgroup and its session soon after it starts, and seldom later. */
#define SETTLING_TICKS      2
#define JUDGED_REVIEW_TICKS 60
#define QUIET_REVIEW_TICKS  (2 * QUIET_TURN_TICKS)
#define MAX_ANCESTORS       64

static struct job_key tree_key(const struct process_id *root)
{
    struct job_key key = {JOB_TREE, ""};

    text_format(key.id, sizeof(key.id), "%d-%llu", root->pid,
                (unsigned long long)root->start_ticks);
    return key;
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

/* A service's memory.stat includes any container or guest in it, and is then not its own. */
static void note_shared_unit(const struct jobs *jobs, struct job *unit)
{
    if (unit) {
        unit->cgroup_shared = true;
        note_cgroup(jobs, unit, "");
    }
}

static void note_enclosing_unit(struct jobs *jobs, const struct cgroup_membership *membership)
{
    const char *end = strstr(membership->process_path, ".service");
    char path[CGROUP_PATH_SIZE];

    if (!end || membership->job.kind == JOB_UNIT)
        return;
    text_copy(path, (size_t)(end - membership->process_path) + sizeof(".service"),
              membership->process_path);

    struct job_key key = identity_from_cgroup(path).job;

    if (key.kind == JOB_UNIT)
        note_shared_unit(jobs, jobs_get(jobs, &key));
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
    FOR_EACH_AWAKE_PROCESS(process, jobs->processes)
        if (process->job == job)
            process->job = NULL;
    jobs_end(jobs, job);
}

static bool joins_parent(const struct jobs *jobs, const struct process *parent, pid_t pid)
{
    if (parent->reading.id.pid == 1 || parent->job->key.kind != JOB_TREE ||
        identity_starts_jobs(parent->reading.comm))
        return false;
    return jobs->sources->read_session(pid) != pid || identity_starts_workers(parent->reading.comm);
}

/* A process whose job is sought. */
struct newcomer {
    const struct process_id *id;
    const char *comm;
    bool has_terminal;
    const struct process *parent;
    const struct job *job;   /* So far, or NULL */
    const char *last_cgroup; /* For when its own can no longer be read; or NULL */
    /* These are found out. */
    struct cgroup_membership membership;
    enum service_role role;
    uid_t worker_uid;
};

/* Each startd on a node numbers its own slots, so only the cgroup tells those apart. */
static bool is_in_slot(const struct job *job, const struct cgroup_membership *slot)
{
    return job && job->key.kind == JOB_CONDOR && text_starts_with(job->key.id, slot->job.id) &&
           job->key.id[strlen(slot->job.id)] == '.' &&
           (!job->cgroup || !*slot->job_path || strcmp(job->cgroup, slot->job_path) == 0);
}

/* A slot's job lasts while any process of it does. The next is named after its own first. */
static struct job_key slot_key(const struct jobs *jobs, const struct newcomer *newcomer)
{
    const struct cgroup_membership *slot = &newcomer->membership;
    struct job_key key = slot->job;

    if (is_in_slot(newcomer->job, slot))
        return newcomer->job->key;
    if (newcomer->parent && is_in_slot(newcomer->parent->job, slot))
        return newcomer->parent->job->key;
    FOR_EACH_AWAKE_PROCESS(process, jobs->processes)
        if (is_in_slot(process->job, slot))
            return process->job->key;
    text_append(key.id, sizeof(key.id), ".%s", tree_key(newcomer->id).id);
    return key;
}

static int by_start(const struct process *a, const struct process *b)
{
    return ORDER(a->reading.id.start_ticks, b->reading.id.start_ticks)
               ?: ORDER(a->reading.id.pid, b->reading.id.pid);
}

static const struct process *elder(const struct process *a, const struct process *b)
{
    return !a || by_start(b, a) < 0 ? b : a;
}

/* NULL if no member is left. */
static const struct process *eldest_member(const struct jobs *jobs, struct job *job)
{
    const struct process *eldest = processes_find(jobs->processes, job->eldest_pid);

    if (eldest && eldest->job == job)
        return eldest;
    eldest = NULL;
    FOR_EACH_AWAKE_PROCESS(process, jobs->processes)
        if (process->job == job)
            eldest = elder(eldest, process);
    job->eldest_pid = eldest ? eldest->reading.id.pid : 0;
    return eldest;
}

static bool is_guest_in(const struct job *job, const struct job_key *unit)
{
    return job && job->host_unit && strcmp(job->host_unit, unit->id) == 0;
}

static enum service_role find_role(const struct jobs *jobs, struct newcomer *newcomer)
{
    const struct job_key *key = &newcomer->membership.job;
    const struct job_key own_tree = tree_key(newcomer->id);
    const struct process *parent = newcomer->parent;
    struct job *unit = jobs_find(jobs, key);

    /* A guest stays one when the service's own processes go, and over a restart of ours. */
    if (is_guest_in(newcomer->job, key) || (parent && is_guest_in(parent->job, key)) ||
        (!newcomer->job && jobs_is_inherited(jobs, &own_tree)))
        return ROLE_GUEST;

    const struct process *eldest = unit ? eldest_member(jobs, unit) : NULL;

    if (!eldest || eldest->reading.id.pid == newcomer->id->pid ||
        eldest->reading.id.start_ticks > newcomer->id->start_ticks)
        return ROLE_OWN;

    const struct service_process process = {
        .pid = newcomer->id->pid,
        .comm = newcomer->comm,
        .has_terminal = newcomer->has_terminal,
        .parent = parent && parent->job == unit ? parent : NULL,
        .eldest = eldest,
        .worker_uid = unit->worker_uid,
        .is_placed = newcomer->job == unit,
        .has_node_uids = !strchr(key->id, '/'),
    };

    return service_role_of(&process, jobs->sources, &newcomer->worker_uid);
}

static bool is_guest(const struct newcomer *newcomer)
{
    return newcomer->role == ROLE_GUEST || newcomer->role == ROLE_RIVAL;
}

/* The cgroup of a process that is exiting can no longer be read. Returns false if so. */
static bool read_membership(struct sources *sources, struct newcomer *newcomer)
{
    struct cgroup_membership *membership = &newcomer->membership;

    if (!sources->read_membership(sources, newcomer->id->pid, membership) &&
        (membership->job.kind != JOB_TREE || strcmp(membership->process_path, "/") != 0))
        return true;
    return newcomer->last_cgroup && *newcomer->last_cgroup &&
           !sources->recall_membership(sources, newcomer->last_cgroup, membership);
}

static struct job_key key_for(const struct jobs *jobs, struct newcomer *newcomer)
{
    struct cgroup_membership *membership = &newcomer->membership;
    const struct process *parent = newcomer->parent;
    bool is_read = read_membership(jobs->sources, newcomer);
    bool is_named = membership->job.kind != JOB_TREE && !is_imitation(jobs, membership);

    if (is_named && membership->job.kind == JOB_CONDOR)
        membership->job = slot_key(jobs, newcomer);
    if (is_named && membership->job.kind == JOB_UNIT)
        newcomer->role = find_role(jobs, newcomer);
    if (is_named && !is_guest(newcomer))
        return membership->job;
    if (!parent || !parent->job)
        return tree_key(newcomer->id);
    if (!is_read && parent->job->key.kind != JOB_TREE)
        return parent->job->key;
    return joins_parent(jobs, parent, newcomer->id->pid) ? parent->job->key
                                                         : tree_key(newcomer->id);
}

/* If a service has two people's work when we first see it, neither is the service's own. */
static void note_role(struct jobs *jobs, const struct newcomer *newcomer)
{
    struct job *unit = jobs_find(jobs, &newcomer->membership.job);

    if (newcomer->role == ROLE_WORKER)
        unit->worker_uid = newcomer->worker_uid;
    if (newcomer->role != ROLE_RIVAL || unit->worker_uid == NO_WORKER_UID ||
        jobs->tick->number >= unit->first_tick + SETTLING_TICKS ||
        jobs_is_inherited(jobs, &unit->key))
        return;
    unit->worker_uid = NO_WORKER_UID;
    FOR_EACH_AWAKE_PROCESS(process, jobs->processes) {
        if (process->job == unit && process->reading.id.pid != unit->eldest_pid) {
            process->job = NULL;
            process->placed_tick = 0;
            jobs->has_evicted = true;
        }
    }
}

bool grouping_has_settled(const struct jobs *jobs, const struct process *process)
{
    return jobs->tick->number >= process->first_tick + SETTLING_TICKS;
}

/* A tree keeps its processes when their parents exit. No job loses one to a failed read. */
static bool stays_put(const struct jobs *jobs, const struct process *process,
                      const struct newcomer *newcomer)
{
    if (!process->job)
        return false;
    if (process->job->key.kind != JOB_TREE)
        return !is_guest(newcomer);
    return grouping_has_settled(jobs, process) || !newcomer->parent ||
           newcomer->parent->reading.id.pid == 1;
}

static void place(struct jobs *jobs, struct process *process)
{
    process->placed_tick = jobs->tick->number;
    if (jobs->only) {
        process->job = jobs->only;
        return;
    }

    struct newcomer newcomer = {
        .id = &process->reading.id,
        .comm = process->reading.comm,
        .has_terminal = process->reading.has_terminal,
        .parent = processes_find(jobs->processes, process->reading.parent_pid),
        .job = process->job,
    };
    const struct cgroup_membership *membership = &newcomer.membership;
    struct job_key key = key_for(jobs, &newcomer);

    evict_imitation(jobs, membership);
    if (key.kind != JOB_TREE || !stays_put(jobs, process, &newcomer))
        process->job = jobs_get(jobs, &key) ?: process->job;

    struct job *job = process->job;

    if (job && key.kind != JOB_TREE) {
        if (!job->naming_path && same_job(&key, &membership->job))
            job->naming_path = strdup(membership->naming_path);
        note_cgroup(jobs, job, membership->job_path);
        note_enclosing_unit(jobs, membership);
    }
    if (job && job->key.kind == JOB_TREE && is_guest(&newcomer) && !job->host_unit)
        job->host_unit = strdup(membership->job.id);
    note_role(jobs, &newcomer);
    if (jobs->options->one_job)
        jobs->only = job;
}

static bool needs_placing(const struct jobs *jobs, const struct process *process)
{
    const struct tick *tick = jobs->tick;
    uint64_t period = process->series ? JUDGED_REVIEW_TICKS : QUIET_REVIEW_TICKS;
    /* Those that we found at the start had long settled, but for a few. */
    bool settling = !grouping_has_settled(jobs, process) &&
                    tick->boot_seconds - process_start_boot_seconds(process) <
                        SETTLING_TICKS * jobs->options->interval_seconds;

    return process->placed_tick != tick->number &&
           (!process->job || settling || series_set_has_news(process->series) ||
            schedulers_awaits_number(&process->job->key) ||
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

static void place_all(struct jobs *jobs)
{
    /* Who came first names a slot's job and is a service's own, and PIDs wrap around. */
    if (jobs->tick->number == 1)
        DL_SORT(jobs->processes->awake, by_start);
    do {
        jobs->has_evicted = false;
        FOR_EACH_AWAKE_PROCESS(process, jobs->processes)
            place_with_ancestors(jobs, process);
    } while (jobs->has_evicted);
}

/* A process that execs is placed anew, and may then be older than the one that stood in for it. */
static void note_eldest(struct job *job)
{
    const struct process *eldest = job->members;

    FOR_EACH_MEMBER(process, job)
        eldest = elder(eldest, process);
    job->eldest_pid = eldest->reading.id.pid;
}

static void note_host(const struct jobs *jobs, const struct job *guest)
{
    struct job_key key = {JOB_UNIT, ""};

    text_copy(key.id, sizeof(key.id), guest->host_unit);
    note_shared_unit(jobs, jobs_find(jobs, &key));
}

void grouping_update(struct jobs *jobs)
{
    place_all(jobs);
    FOR_EACH_AWAKE_JOB(job, jobs) {
        job->members = NULL;
        job->member_count = 0;
    }
    FOR_EACH_AWAKE_PROCESS(process, jobs->processes) {
        if (process->job) {
            process->next_member = process->job->members;
            process->job->members = process;
            process->job->member_count++;
        }
    }
    for (struct job *job = jobs->awake, *next; job; job = next) {
        next = job->next_awake;
        if (job->host_unit)
            note_host(jobs, job);
        if (job->key.kind == JOB_UNIT && job->members)
            note_eldest(job);
        if (job->member_count || job->key.kind == JOB_NODE)
            continue;
        if (job == jobs->only)
            jobs->only = NULL;
        jobs_end(jobs, job);
    }
}

struct job_key grouping_identify(const struct jobs *jobs, const struct process_id *id,
                                 pid_t parent_pid, const char *last_cgroup)
{
    const struct process *process = processes_find(jobs->processes, id->pid);
    struct newcomer newcomer = {.id = id,
                                .comm = "",
                                .parent = processes_find(jobs->processes, parent_pid),
                                .last_cgroup = last_cgroup};

    if (jobs->only)
        return jobs->only->key;
    if (!process || !process->job || process->reading.id.start_ticks != id->start_ticks)
        return key_for(jobs, &newcomer);
    if (jobs->tick->number > process->first_tick + SETTLING_TICKS)
        return process->job->key;

    /* It may have been listed just before a scheduler or an engine moved it to its job. */
    struct job_key key = key_for(jobs, &newcomer);
    bool has_moved = key.kind != JOB_TREE && key.kind != JOB_UNIT &&
                     key.kind != process->job->key.kind && same_job(&key, &newcomer.membership.job);

    return has_moved ? key : process->job->key;
}
