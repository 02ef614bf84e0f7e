#include "explain/automatic.h"

#include <jansson.h>
#include <math.h>
#include <stdlib.h>

#include "base/child.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "base/worker.h"

#define REMEMBERED_JOBS  1024
#define DURATIONS_APART  10  /* So captures run for at most a tenth of the node's time */
#define OVERTIME_SECONDS 120 /* For reading symbols and walking heaps */
#define MAX_ANSWER_BYTES (8 * MIB)

struct explainer {
    struct explainer_options options;
    struct worker *worker;
    atomic_bool busy;
    atomic_bool stopping;
    struct episode episode;       /* The worker's while it is busy */
    double deadline_boot_seconds; /* Likewise */
    double next_boot_seconds;
    struct job_key explained[REMEMBERED_JOBS];
    size_t explained_count;
};

static bool keep_waiting(void *context)
{
    struct explainer *explainer = context;

    return !atomic_load(&explainer->stopping) &&
           clock_boot_seconds() < explainer->deadline_boot_seconds;
}

static void explain(void *context, void *item)
{
    struct explainer *explainer = context;
    const struct episode *episode = item;
    char duration[32];
    char pid[16];
    const char *args[] = {
        "explain",
        "--json",
        "--duration",
        text_format(duration, sizeof(duration), "%.3f", explainer->options.duration_seconds),
        text_format(pid, sizeof(pid), "%d", episode->pid),
        explainer->options.passive ? "--passive" : NULL,
        NULL,
    };
    struct child child;
    char *text = NULL;
    int err = child_start(&child, args);

    explainer->deadline_boot_seconds =
        clock_boot_seconds() + explainer->options.duration_seconds + OVERTIME_SECONDS;
    if (!err) {
        err = child_read_all(&child, MAX_ANSWER_BYTES, keep_waiting, explainer, &text);
        child_end(&child);
    }

    json_t *json = err ? NULL : json_loads(text, 0, NULL);

    if (json)
        explainer->options.on_answer(explainer->options.context, episode, text);
    else if (!atomic_load(&explainer->stopping))
        log_warning("pid %d could not be explained", episode->pid);
    json_decref(json);
    free(text);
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
    for (size_t i = 0; i < snapshot->episode_count; i++) {
        const struct episode *episode = &snapshot->episodes[i].episode;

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
