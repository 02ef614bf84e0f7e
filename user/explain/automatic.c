#include "explain/automatic.h"

#include <math.h>
#include <stdlib.h>

#include "base/log.h"
#include "explain/turn.h"
#include "host/proc.h"

#define MAX_JOBS        1024
#define DURATIONS_APART 10   /* So growth is explained for at most a tenth of the node's time */
#define KEPT_SECONDS    3600 /* After a job's last episode, so that flapping buys it no more runs */

struct scheduled_job {
    struct episode episode; /* Its latest */
    struct schedule schedule;
    double seen_seconds;
};

struct explainer {
    struct explainer_options options;
    ARRAY_OF(struct scheduled_job *) jobs;
    struct run *run;
    struct scheduled_job *running; /* The job of that run */
    struct episode episode;        /* And the episode that it was begun for */
    double next_growth_seconds;
};

struct explainer *explainer_new(const struct explainer_options *options)
{
    struct explainer *explainer = calloc(1, sizeof(*explainer));

    if (explainer)
        explainer->options = *options;
    return explainer;
}

static void release_run(struct explainer *explainer)
{
    run_release(explainer->run);
    explainer->run = NULL;
    explainer->running = NULL;
}

static void take_answer(struct explainer *explainer)
{
    const struct run *run = explainer->run;

    if (!run || !run_is_over(explainer->run))
        return;
    if (!run_answer(run))
        log_warning("pid %d could not be explained: %s", explainer->episode.pid, run_problem(run));
    /* A later episode of the job has a schedule of its own by now. */
    if (explainer->episode.detected_boot_seconds ==
                explainer->running->episode.detected_boot_seconds
            ? turn_end(&explainer->running->schedule, run)
            : run_answer(run) != NULL)
        explainer->options.on_answer(explainer->options.context, &explainer->episode,
                                     run_answer(run));
    release_run(explainer);
}

void explainer_free(struct explainer *explainer)
{
    if (!explainer)
        return;
    take_answer(explainer);
    release_run(explainer);
    ARRAY_EACH(job, &explainer->jobs)
        free(*job);
    free(explainer->jobs.items);
    free(explainer);
}

static struct scheduled_job *job_of(struct explainer *explainer, const struct job_key *key)
{
    ARRAY_EACH(job, &explainer->jobs)
        if (same_job(&(*job)->episode.job, key))
            return *job;

    struct scheduled_job *job = calloc(1, sizeof(*job));

    if (job && ARRAY_ADD(&explainer->jobs, MAX_JOBS, job))
        return job;
    free(job);
    return NULL;
}

static void note_episode(struct explainer *explainer, const struct episode *episode,
                         const struct snapshot *snapshot)
{
    struct scheduled_job *job = job_of(explainer, &episode->job);
    struct outlook outlook = turn_outlook(&episode->verdict, snapshot->seconds);

    if (!job)
        return;

    bool is_new = job->episode.detected_boot_seconds != episode->detected_boot_seconds;

    if (is_new)
        job->schedule = (struct schedule){explainer->options.duration_seconds,
                                          .outlook.seconds = job->schedule.outlook.seconds,
                                          .spent_seconds = job->schedule.spent_seconds};
    job->episode = *episode;
    job->seen_seconds = snapshot->seconds;
    schedule_update(&job->schedule, &outlook);
    /* By the daemon before this one. */
    if (is_new && episode->explained) {
        schedule_begin(&job->schedule, 0);
        schedule_end(&job->schedule, YIELD_FINDING);
    }
}

static void forget_old_jobs(struct explainer *explainer, double seconds)
{
    for (size_t i = explainer->jobs.count; i-- > 0;) {
        struct scheduled_job *job = explainer->jobs.items[i];

        if (job == explainer->running || seconds - job->seen_seconds < KEPT_SECONDS)
            continue;
        explainer->jobs.items[i] = explainer->jobs.items[--explainer->jobs.count];
        free(job);
    }
}

static bool is_at_risk(const struct scheduled_job *job)
{
    return job->schedule.outlook.need == NEED_AT_RISK;
}

/* A job at risk comes first, then one that has had no turn, then the nearest to its limit. */
static bool comes_before(const struct scheduled_job *a, const struct scheduled_job *b)
{
    return (ORDER(is_at_risk(b), is_at_risk(a)) ?: ORDER(!b->schedule.tried_need, !a->schedule.tried_need)
                ?: ORDER(fmin(a->episode.verdict.seconds_to_limit, INFINITY),
                         fmin(b->episode.verdict.seconds_to_limit, INFINITY))) < 0;
}

static struct scheduled_job *choose(const struct explainer *explainer, double seconds)
{
    struct scheduled_job *chosen = NULL;

    ARRAY_EACH(place, &explainer->jobs) {
        struct scheduled_job *job = *place;

        /* Its PID is trusted only if it was seen at this very tick. */
        if (job != explainer->running && job->seen_seconds == seconds &&
            (is_at_risk(job) || seconds >= explainer->next_growth_seconds) &&
            schedule_due(&job->schedule) > 0 && (!chosen || comes_before(job, chosen)))
            chosen = job;
    }
    return chosen;
}

static bool must_give_way(const struct explainer *explainer, double seconds)
{
    const struct scheduled_job *job = explainer->running, *other = choose(explainer, seconds);

    if (is_at_risk(job) && job->schedule.tried_need != NEED_AT_RISK &&
        run_is_waiting(explainer->run))
        return true; /* It is queued again, as urgent */
    return (job->seen_seconds == seconds && schedule_is_overtaken(&job->schedule)) ||
           (other && is_at_risk(other) && !is_at_risk(job));
}

static void begin(struct explainer *explainer, struct scheduled_job *job, double seconds)
{
    const struct episode *episode = &job->episode;
    struct explain_options options = {.pid = episode->pid, .passive = explainer->options.passive};
    struct proc_status status;

    /* So that the job's owner can be shown the answer. */
    if (episode->description.has_owner && episode->description.owner_uid != 0 &&
        !proc_read_status(episode->pid, &status)) {
        options.audience = AUDIENCE_VIEWER_IF_OPEN;
        options.viewer = (struct viewer){episode->description.owner_uid, status.gid};
    }
    explainer->run = turn_begin(explainer->options.queue, &job->schedule, options);
    if (!explainer->run)
        return;
    log_info("explaining pid %d (%s)", episode->pid, episode->comm);
    explainer->running = job;
    explainer->episode = *episode;
    explainer->next_growth_seconds =
        seconds + DURATIONS_APART * explainer->options.duration_seconds;
}

void explainer_consider(struct explainer *explainer, const struct snapshot *snapshot)
{
    ARRAY_EACH(view, &snapshot->episodes)
        if (view->episode.outcome == OUTCOME_ONGOING && view->episode.pid &&
            view->episode.seen_wall_seconds == snapshot->wall_seconds)
            note_episode(explainer, &view->episode, snapshot);
    take_answer(explainer);
    forget_old_jobs(explainer, snapshot->seconds);
    if (explainer->run && must_give_way(explainer, snapshot->seconds)) {
        schedule_abandon(&explainer->running->schedule);
        release_run(explainer);
    }

    struct scheduled_job *chosen = explainer->run ? NULL : choose(explainer, snapshot->seconds);

    if (chosen)
        begin(explainer, chosen, snapshot->seconds);
}
