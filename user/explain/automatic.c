#include "explain/automatic.h"

#include <math.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/macros.h"
#include "base/worker.h"
#include "explain/launcher.h"

#define REMEMBERED_JOBS  1024
#define DURATIONS_APART  10 /* So growth is captured for at most a tenth of the node's time */
#define MAX_ANSWER_BYTES (8 * MIB)

#define SHORTEST_SECONDS 5 /* Less than this shows no trend */

struct explained {
    struct job_key job;
    double detected_boot_seconds;
    bool was_at_risk;
};

struct explainer {
    struct explainer_options options;
    struct worker *worker;
    atomic_bool busy;
    atomic_bool stopping;
    struct episode episode; /* The worker's while it is busy */
    double next_boot_seconds;
    struct explained explained[REMEMBERED_JOBS];
    size_t explained_count;
};

/* The heap can be read only while the job lives. */
static double capture_seconds(const struct explainer *explainer, const struct episode *episode)
{
    double seconds = explainer->options.duration_seconds;

    return episode->verdict.risk.level == RISK_NEAR
               ? fmin(seconds, fmax(episode->verdict.seconds_to_limit / 2, SHORTEST_SECONDS))
               : seconds;
}

static void explain(void *context, void *item)
{
    struct explainer *explainer = context;
    const struct episode *episode = item;
    struct launcher launcher = {.pid = episode->pid,
                                .seconds = capture_seconds(explainer, episode),
                                .passive = explainer->options.passive,
                                .max_answer_bytes = MAX_ANSWER_BYTES};
    bool started = launcher_start(&launcher);

    while (started && !atomic_load(&explainer->stopping) && launcher_wait(&launcher, 100))
        continue;

    json_t *json =
        started && !atomic_load(&explainer->stopping) ? launcher_answer(&launcher) : NULL;

    if (json)
        explainer->options.on_answer(explainer->options.context, episode, launcher.text);
    else if (!atomic_load(&explainer->stopping))
        log_warning("pid %d could not be explained", episode->pid);
    json_decref(json);
    launcher_end(&launcher);
    atomic_store(&explainer->busy, false);
}

struct explainer *explainer_new(const struct explainer_options *options)
{
    struct explainer *explainer = calloc(1, sizeof(*explainer));

    if (!explainer)
        return NULL;
    explainer->options = *options;
    explainer->worker = worker_new("explainer", 1, explain, explainer);
    if (explainer->worker)
        return explainer;
    free(explainer);
    return NULL;
}

void explainer_free(struct explainer *explainer)
{
    if (!explainer)
        return;
    atomic_store(&explainer->stopping, true);
    if (worker_finish(explainer->worker, 10))
        free(explainer);
}

static bool needs_explaining(const struct explainer *explainer, const struct episode *episode,
                             const struct snapshot *snapshot)
{
    bool is_at_risk = verdict_is_at_risk(&episode->verdict);

    /* Its PID is trusted only if it was seen at this very tick. */
    if (episode->outcome != OUTCOME_ONGOING || episode->explained || !episode->pid ||
        episode->seen_wall_seconds != snapshot->wall_seconds)
        return false;
    /* A job at risk may not live until the pause between two captures is over. */
    if (!is_at_risk && snapshot->boot_seconds < explainer->next_boot_seconds)
        return false;
    for (size_t i = 0; i < MIN(explainer->explained_count, REMEMBERED_JOBS); i++) {
        const struct explained *done = &explainer->explained[i];

        if (same_job(&done->job, &episode->job) &&
            (done->was_at_risk == is_at_risk ||
             done->detected_boot_seconds == episode->detected_boot_seconds))
            return false;
    }
    return true;
}

void explainer_consider(struct explainer *explainer, const struct snapshot *snapshot)
{
    const struct episode *chosen = NULL;

    if (atomic_load(&explainer->busy))
        return;
    ARRAY_EACH(view, &snapshot->episodes) {
        const struct episode *episode = &view->episode;

        if (needs_explaining(explainer, episode, snapshot) &&
            (!chosen ||
             episode->verdict.seconds_to_limit < fmin(chosen->verdict.seconds_to_limit, INFINITY)))
            chosen = episode;
    }
    if (!chosen)
        return;
    log_info("explaining pid %d (%s)", chosen->pid, chosen->comm);
    explainer->episode = *chosen;
    explainer->explained[explainer->explained_count++ % REMEMBERED_JOBS] = (struct explained){
        chosen->job, chosen->detected_boot_seconds, verdict_is_at_risk(&chosen->verdict)};
    explainer->next_boot_seconds =
        snapshot->boot_seconds + DURATIONS_APART * explainer->options.duration_seconds;
    atomic_store(&explainer->busy, true);
    worker_submit(explainer->worker, &explainer->episode);
}
