#include "monitor/dossier.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

#define SCREEN_CGROUP_TICKS 6
#define STEADY_LIMIT_TICKS  120
#define TEARDOWN_TICKS      12
#define OVERTURN_TICKS      6

/* What the steps for one job need. */
struct review {
    struct tick *tick;
    struct processes *processes;
    struct devices *devices;
    size_t sharing_jobs;
};

void dossier_free(struct dossier *dossier)
{
    if (!dossier)
        return;
    inquiry_release(dossier->inquiry);
    subject_free(dossier->subject);
    free(dossier);
}

void dossier_save(const struct dossier *dossier, const struct tick *tick, struct saved **table)
{
    subject_save(dossier->subject, tick, table);
    if (dossier->footprint.shares) {
        struct sharing_memo memo = footprint_memo(&dossier->footprint);

        subject_save_piece(dossier->subject, tick, table, "sharing", &memo, sizeof(memo));
    }
    if (subject_is_growing(dossier->subject))
        subject_save_piece(dossier->subject, tick, table, "parts", &dossier->history,
                           sizeof(dossier->history));
}

static char *key_of(char key[SUBJECT_KEY_SIZE], const struct job *job)
{
    return text_format(key, SUBJECT_KEY_SIZE, "%s %s", job_kind_name(job->key.kind), job->key.id);
}

static struct dossier *dossier_new(const struct job *job, const struct tick *tick)
{
    struct dossier *dossier = calloc(1, sizeof(*dossier));
    double start_boot_seconds = job->members ? INFINITY : 0;
    char key[SUBJECT_KEY_SIZE];

    FOR_EACH_MEMBER(process, job)
        start_boot_seconds = fmin(start_boot_seconds, process_start_boot_seconds(process));
    if (dossier)
        dossier->subject = subject_new(tick, key_of(key, job), start_boot_seconds, true);
    if (!dossier || !dossier->subject) {
        free(dossier);
        return NULL;
    }

    const struct saved *parts = subject_inherited(dossier->subject, tick, "parts");

    if (parts && parts->size == sizeof(dossier->history))
        memcpy(&dossier->history, parts->data, parts->size);
    return dossier;
}

static void screen(struct job *job, const struct tick *tick, struct selection *selection)
{
    struct standing standing = {.growing =
                                    job->dossier && subject_is_growing(job->dossier->subject)};
    struct host_memory charged;
    char key[SUBJECT_KEY_SIZE];

    FOR_EACH_MEMBER(process, job) {
        standing.bytes += process_rough_bytes(process);
        standing.uses_gpu |= process->uses_gpu;
    }
    if (job->dossier) {
        job->cgroup_bytes = job->cgroup ? job->dossier->footprint.parts.footprint_bytes : 0;
    } else if (job->cgroup &&
               (!job->interest.known || tick_is_turn(tick, SCREEN_CGROUP_TICKS, job->serial)) &&
               cgroup_read_memory(&tick->cgroups, job->cgroup, &charged) == 0) {
        job->cgroup_bytes = footprint_bytes(&charged);
    }
    standing.bytes = fmax(standing.bytes, job->cgroup_bytes);
    standing.inherited =
        tick->inherited && !job->interest.known && subject_is_inherited(tick, key_of(key, job));
    selection_offer(selection, tick, &job->interest, standing);
}

/* The largest process that is not a forked worker. It stays so until another is twice as large. */
static void choose_main(struct dossier *dossier, const struct job *job)
{
    const struct process *main = NULL;
    double most = -1;

    FOR_EACH_MEMBER(process, job) {
        double weight = footprint_bytes(&process->memory) * (process->reading.forked ? 0.1 : 1) *
                        (same_process(&process->reading.id, &dossier->main) ? 2 : 1);

        if (weight > most) {
            most = weight;
            main = process;
        }
    }
    if (!main)
        return;
    if (!same_process(&main->reading.id, &dossier->main)) {
        dossier->main = main->reading.id;
        dossier->described = false;
    }
    memcpy(dossier->main_comm, main->reading.comm, COMM_SIZE);
    if (!dossier->description.name[0])
        text_copy(dossier->description.name, NAME_SIZE, main->reading.comm);
}

bool dossier_just_lost_main(const struct dossier *dossier, const struct tick *tick)
{
    return dossier->main_gone_tick && tick->number < dossier->main_gone_tick + TEARDOWN_TICKS;
}

/*
 * A container that restarts, or a Slurm job's next step, is another run with a warm-up of its own.
 * Judged as one series, a leak that ends in a kill each time would pass for a sawtooth.
 */
static void look_for_restart(struct dossier *dossier, const struct review *review)
{
    const struct process *main = processes_find(review->processes, dossier->main.pid);

    if (dossier->main.pid && !(main && same_process(&main->reading.id, &dossier->main))) {
        dossier->bytes_with_last_main = dossier->subject->series->view.bytes;
        dossier->main_gone_tick = review->tick->number;
    }
    dossier->starts_afresh =
        !review->tick->options->one_job && dossier_just_lost_main(dossier, review->tick) &&
        dossier->footprint.parts.footprint_bytes < dossier->bytes_with_last_main / 2;
}

/* Returns whether the footprint has a new correction. */
static bool take_answers(struct dossier *dossier, const struct review *review)
{
    struct inquiry *inquiry = dossier->inquiry;

    if (!inquiry || !inquiry_is_answered(inquiry))
        return false;

    bool measured = inquiry->sharer_count > 0;

    if (inquiry->describe_pid && inquiry->description.name[0])
        dossier->description = inquiry->description;
    if (inquiry->shm_room_pid)
        shm_watch_add(&dossier->shm, inquiry->shm_room_pid, &inquiry->shm_room,
                      dossier->footprint.memory.shmem_bytes);
    if (measured)
        footprint_take_answer(&dossier->footprint, review->tick, inquiry, review->sharing_jobs);
    inquiry_release(inquiry);
    dossier->inquiry = NULL;
    return measured;
}

static bool recall_sharing(struct dossier *dossier, const struct tick *tick)
{
    const struct saved *saved = subject_inherited(dossier->subject, tick, "sharing");
    struct sharing_memo memo;

    if (!saved || saved->size != sizeof(memo))
        return false;
    memcpy(&memo, saved->data, sizeof(memo));
    footprint_recall(&dossier->footprint, &memo);
    return true;
}

static void ask_questions(struct dossier *dossier, struct job *job, struct tick *tick)
{
    bool measure = footprint_wants_measuring(&dossier->footprint, tick);
    bool shm_grows = dossier->host_finding.cause == CAUSE_SHARED_MEMORY;

    if (!shm_grows)
        dossier->shm.pid = 0;
    if (dossier->inquiry && inquiry_is_stranded(dossier->inquiry, tick)) {
        inquiry_release(dossier->inquiry);
        dossier->inquiry = NULL;
        dossier->described = false;
    }
    if (dossier->inquiry || (dossier->described && !measure && !shm_grows))
        return;

    struct inquiry *inquiry = inquiry_new(measure ? job->member_count : 0);

    if (!inquiry)
        return;
    inquiry->job = job->key;
    inquiry->describe_pid = dossier->described ? 0 : dossier->main.pid;
    inquiry->shm_room_pid = shm_grows ? dossier->host_finding.pid : 0;
    if (measure)
        footprint_ask(&dossier->footprint, job, inquiry);
    dossier->inquiry = inquiry_submit(tick, inquiry);
    dossier->described |= dossier->inquiry != NULL;
}

/* Names the process that grows fastest in the same signal or, failing that, the main one. */
static void name_process(struct finding *finding, const struct job *job, enum signal signal)
{
    double fastest = 0;

    finding->pid = job->dossier->main.pid;
    memcpy(finding->comm, job->dossier->main_comm, COMM_SIZE);
    if (finding->cause == CAUSE_PROCESSES || finding->cause == CAUSE_COPY_ON_WRITE)
        return;
    FOR_EACH_MEMBER(process, job) {
        for (const struct series *series = process->subject ? process->subject->series : NULL;
             series; series = series->next) {
            const struct verdict *verdict = &series->view.verdict;

            if (verdict->signal == signal && verdict->trend.rate_bytes_per_second > fastest) {
                fastest = verdict->trend.rate_bytes_per_second;
                finding->pid = process->reading.id.pid;
                memcpy(finding->comm, process->reading.comm, COMM_SIZE);
            }
        }
    }
}

static void find_host_cause(struct job *job, enum cause by_default)
{
    struct dossier *dossier = job->dossier;
    struct verdict *verdict = &dossier->subject->series->view.verdict;

    parts_history_add(&dossier->history, &dossier->footprint.parts);
    if (verdict->trend.state != STATE_GROWING) {
        dossier->host_finding = (struct finding){.cause = CAUSE_NONE};
        return;
    }

    struct finding finding = cause_find(&dossier->history, &verdict->trend);

    /* One odd moment, such as the threads going at an exit, does not overturn a cause. */
    bool dissents =
        finding.cause != dossier->host_finding.cause && dossier->host_finding.span_seconds > 0;

    dossier->dissenting_ticks = dissents ? dossier->dissenting_ticks + 1 : 0;
    if (finding.cause != CAUSE_NONE && (!dissents || dossier->dissenting_ticks >= OVERTURN_TICKS))
        dossier->host_finding = finding;
    else if (dossier->host_finding.cause == CAUSE_NONE)
        dossier->host_finding.cause = by_default;
    name_process(&dossier->host_finding, job, SIGNAL_HOST);
    verdict->cause = dossier->host_finding.cause;
}

static void find_host_limit(struct job *job, const struct tick *tick, bool is_new)
{
    struct dossier *dossier = job->dossier;
    struct series *host = dossier->subject->series;
    double given_bytes = tick->options->limit_bytes;
    bool growing = host->view.verdict.trend.state == STATE_GROWING;

    if (given_bytes > 0) {
        host->limit = (struct limit){LIMIT_GIVEN, given_bytes, given_bytes - host->view.bytes};
        return;
    }
    if (job->members && (growing || is_new || tick_is_turn(tick, STEADY_LIMIT_TICKS, job->serial)))
        dossier->cgroup_limit =
            limit_of_cgroups(tick, growing ? dossier->host_finding.pid : dossier->main.pid);
    host->limit = tighter_limit(dossier->cgroup_limit, limit_of_node(tick, host->view.bytes));
    host->limit = tighter_limit(host->limit, limit_of_shm(&dossier->shm));
}

static void conclude(struct job *job)
{
    struct dossier *dossier = job->dossier;

    subject_conclude(dossier->subject);

    const struct verdict *lead = &dossier->subject->lead->view.verdict;

    dossier->finding = dossier->host_finding;
    if (lead->cause != dossier->finding.cause || lead->signal != SIGNAL_HOST) {
        dossier->finding = (struct finding){.cause = lead->cause};
        name_process(&dossier->finding, job, lead->signal);
    }
}

static void judge(struct job *job, const struct review *review)
{
    struct dossier *dossier = job->dossier;
    struct footprint *footprint = &dossier->footprint;
    bool is_new = !dossier->main.pid;
    struct gpu_usage gpus;

    footprint_update(footprint, review->tick, job, review->processes);
    if (is_new ? recall_sharing(dossier, review->tick) : take_answers(dossier, review))
        footprint_update(footprint, review->tick, job, review->processes);
    look_for_restart(dossier, review);
    choose_main(dossier, job);

    devices_begin_usage(review->devices, &gpus);
    FOR_EACH_MEMBER(process, job)
        devices_add_usage(review->devices, &process->reading, &gpus);
    subject_observe(dossier->subject, review->tick, &footprint->memory, &gpus);
    dossier->subject->usage.host_estimated = footprint->estimated;

    find_host_cause(job, CAUSE_ANONYMOUS);
    find_host_limit(job, review->tick, is_new);
    conclude(job);
    ask_questions(dossier, job, review->tick);
}

/* The node's series is the kernel's unreclaimable slab, and the shared memory that no job has. */
static void judge_node(struct job *node, const struct jobs *jobs)
{
    const struct tick *tick = jobs->tick;
    double slab_bytes = tick->node.unreclaimable_slab_bytes;
    double shmem_bytes = tick->node.shmem_bytes;
    struct gpu_usage no_gpus = {.totals = {{0}, NAN, NAN, NAN, NAN, false, false, false}};

    FOR_EACH_JOB(job, jobs) {
        if (job->dossier && job != node) {
            shmem_bytes -= job->dossier->footprint.memory.shmem_bytes;
            continue;
        }
        FOR_EACH_MEMBER(process, job)
            shmem_bytes -= process->reading.memory.shmem_bytes;
    }
    shmem_bytes = fmax(shmem_bytes, 0);
    node->dossier->footprint.parts = (struct parts){.seconds = tick->seconds,
                                                    .footprint_bytes = slab_bytes + shmem_bytes,
                                                    .shmem_bytes = shmem_bytes,
                                                    .slab_bytes = slab_bytes};
    subject_observe(node->dossier->subject, tick,
                    &(struct host_memory){.anon_bytes = slab_bytes, .shmem_bytes = shmem_bytes},
                    &no_gpus);
    find_host_cause(node, CAUSE_KERNEL);
    find_host_limit(node, tick, false);
    conclude(node);
}

void dossiers_update(struct jobs *jobs, struct selection *selection, struct devices *devices)
{
    struct review review = {jobs->tick, jobs->processes, devices, 0};
    struct job *node = NULL;

    FOR_EACH_JOB(job, jobs) {
        if (job->key.kind == JOB_NODE || job == jobs->only)
            job->interest.judged = job->interest.exported = true;
        else
            screen(job, jobs->tick, selection);
        review.sharing_jobs += job->dossier && job->dossier->footprint.shares;
    }
    selection_decide(selection, jobs->tick);
    FOR_EACH_JOB(job, jobs) {
        if (!job->interest.judged || (job->dossier && job->dossier->starts_afresh)) {
            dossier_free(job->dossier);
            job->dossier = NULL;
        }
        if (!job->interest.judged)
            continue;
        if (!job->dossier && !(job->dossier = dossier_new(job, jobs->tick))) {
            job->interest.exported = false;
        } else if (job->key.kind == JOB_NODE) {
            node = job;
        } else {
            judge(job, &review);
        }
    }
    if (node)
        judge_node(node, jobs);
}
