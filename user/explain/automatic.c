#include "explain/automatic.h"

#include <math.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/macros.h"
#include "base/worker.h"
#include "explain/launcher.h"

#define REMEMBERED_JOBS  1024
#define DURATIONS_APART  10 /* So captures run for at most a tenth of the node's time */
#define MAX_ANSWER_BYTES (8 * MIB)

struct explainer {
    struct explainer_options options;
    struct worker *worker;
    atomic_bool busy;
    atomic_bool stopping;
    struct episode episode; /* The worker's while it is busy */
    double next_boot_seconds;
    struct job_key explained[REMEMBERED_JOBS];
    size_t explained_count;
};

static void explain(void *context, void *item)
{
    struct explainer *explainer = context;
    const struct episode *episode = item;
    struct launcher launcher = {.pid = episode->pid,
                                .seconds = explainer->options.duration_seconds,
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
    /* Its PID is trusted only if it was seen at this very tick. */
    if (episode->outcome != OUTCOME_ONGOING || episode->explained || !episode->pid ||
        episode->seen_wall_seconds != snapshot->wall_seconds)
        return false;
    for (size_t i = 0; i < MIN(explainer->explained_count, REMEMBERED_JOBS); i++)
        if (same_job(&explainer->explained[i], &episode->job))
            return false;
    return true;
}

void explainer_consider(struct explainer *explainer, const struct snapshot *snapshot)
{
    const struct episode *chosen = NULL;

    if (atomic_load(&explainer->busy) || snapshot->boot_seconds < explainer->next_boot_seconds)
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
    explainer->explained[explainer->explained_count++ % REMEMBERED_JOBS] = chosen->job;
    explainer->next_boot_seconds =
        snapshot->boot_seconds + DURATIONS_APART * explainer->options.duration_seconds;
    atomic_store(&explainer->busy, true);
    worker_submit(explainer->worker, &explainer->episode);
}
