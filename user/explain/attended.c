#include "explain/attended.h"

#include <poll.h>
#include <stdlib.h>

#include "base/text.h"
#include "host/proc.h"

#define LAST_RUN_POLLS 400
#define HELPER_BYTES   (128 * MIB)
#define POLL_MS        50

struct attended {
    struct attended_options options;
    struct queue *queue;
    struct schedule schedule;
    struct run *run, *kept;
    struct explained kept_when;
    bool had_alarm;
    char problem[PROBLEM_SIZE];
};

struct attended *attended_new(const struct attended_options *options)
{
    struct attended *attended = calloc(1, sizeof(*attended));

    if (!attended || !(attended->queue = queue_new())) {
        free(attended);
        return NULL;
    }
    attended->options = *options;
    attended->schedule = (struct schedule){options->longest_seconds, .is_attended = true};
    return attended;
}

void attended_free(struct attended *attended)
{
    if (!attended)
        return;
    run_release(attended->run);
    run_release(attended->kept);
    queue_free(attended->queue);
    free(attended);
}

/* Fast enough to have earned a verdict by the time that one can be given. */
static bool is_rising(const struct attended *attended, const struct job_view *job)
{
    ARRAY_EACH(series, &job->memory.series)
        if (series->verdict.trend.state == STATE_UNKNOWN &&
            series_latest_rise(series).bytes >= attended->options.min_growth_bytes / 4)
            return true;
    return false;
}

static bool is_known(const struct attended *attended)
{
    return attended->schedule.kept == YIELD_FINDING && !attended->schedule.kept_is_stale;
}

/* The helper is in the job's cgroup, and must not be what fills it. */
static bool lacks_room(const struct job_view *job)
{
    const struct series_view *host = job->memory.series.items;

    return host->limit_kind == LIMIT_CGROUP &&
           host->verdict.seconds_to_limit * verdict_rate(&host->verdict) < HELPER_BYTES;
}

/* Returns whether there is a new answer. */
static bool take_answer(struct attended *attended)
{
    const struct schedule *schedule = &attended->schedule;
    struct run *run = attended->run;

    if (!run || !run_is_over(run))
        return false;
    attended->run = NULL;
    if (!run_answer(run))
        text_copy(attended->problem, PROBLEM_SIZE, run_problem(run));
    if (!turn_end(&attended->schedule, run)) {
        run_release(run);
        return false;
    }
    run_release(attended->kept);
    attended->kept = run;
    attended->kept_when = (struct explained){.from_seconds = schedule->began_seconds,
                                             .to_seconds = schedule->ended_seconds};
    return true;
}

bool attended_consider(struct attended *attended, const struct snapshot *snapshot)
{
    const struct job_view *job = watched_job(snapshot);
    struct outlook outlook = turn_outlook(&job->memory.lead->verdict, snapshot->seconds);
    struct schedule *schedule = &attended->schedule;

    attended->had_alarm |= outlook.need;
    if (!outlook.need && is_rising(attended, job))
        outlook.need = NEED_RISING;
    schedule_update(schedule, &outlook);

    bool has_news = take_answer(attended);

    if (attended->run && schedule_is_overtaken(schedule)) {
        schedule_abandon(schedule);
        run_release(attended->run);
        attended->run = NULL;
    }
    /* Until there is an alarm, the job must not feel it. */
    if (!attended->run && schedule_due(schedule) > 0 && !(is_known(attended) && lacks_room(job)))
        attended->run =
            turn_begin(attended->queue, schedule,
                       (struct explain_options){.pid = attended->options.pid,
                                                .passive = outlook.need == NEED_RISING,
                                                .is_frugal = true,
                                                .borrows_memory = !proc_may_inspect_others()});
    return has_news;
}

static bool gave_cause(const struct attended *attended, const struct summary *summary)
{
    return attended->had_alarm || is_rising(attended, summary->job) || summary->oom_killed;
}

void attended_finish(struct attended *attended, const struct summary *summary)
{
    if (!attended->run || !gave_cause(attended, summary))
        return;
    run_stop_early(attended->run);
    /* A run that is cut short has no holders: it is worth waiting for only if nothing is known. */
    for (int i = 0; i < LAST_RUN_POLLS && !is_known(attended) && !run_is_over(attended->run); i++)
        poll(NULL, 0, POLL_MS);
    take_answer(attended);
}

json_t *attended_answer(const struct attended *attended, struct summary *summary)
{
    const struct schedule *schedule = &attended->schedule;
    bool was_rising =
        verdict_is_alarm(&summary->job->memory.lead->verdict) || is_rising(attended, summary->job);
    json_t *answer = gave_cause(attended, summary) && schedule->kept > YIELD_NO_TIME
                         ? json_loads(run_answer(attended->kept), 0, NULL)
                         : NULL;
    bool is_of_imports = json_is_true(json_object_get(answer, "starting")) &&
                         !json_array_size(json_object_get(answer, "sites"));

    if (answer && !is_of_imports) {
        summary->explained = attended->kept_when;
        summary->explained.is_stale = schedule->kept_is_stale || !was_rising;
        return answer;
    }
    json_decref(answer);
    if (is_of_imports)
        summary->explained.problem = "it was still importing modules at the last look";
    else if (attended->had_alarm || was_rising)
        summary->explained.problem = attended->problem[0] && !attended->kept
                                         ? attended->problem
                                         : "there was too little time";
    else if (summary_is_failure(summary))
        summary->explained.problem = "its memory was not seen to rise beforehand";
    return NULL;
}
