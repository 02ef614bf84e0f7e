#include "explain/turn.h"

#include "host/proc.h"

struct outlook turn_outlook(const struct verdict *verdict, double seconds)
{
    return (struct outlook){seconds,
                            verdict_is_at_risk(verdict)   ? NEED_AT_RISK
                            : verdict_is_growing(verdict) ? NEED_GROWING
                                                          : NEED_NONE,
                            verdict_since_seconds(verdict), verdict->seconds_to_limit};
}

struct run *turn_begin(struct queue *queue, struct schedule *schedule,
                       struct explain_options options)
{
    bool is_urgent = schedule->outlook.need == NEED_AT_RISK;
    struct proc_stat stat;
    struct run *run;

    if (proc_read_stat(options.pid, &stat))
        return NULL;
    options.start_ticks = stat.start_ticks;
    options.seconds = schedule_due(schedule);
    if (queue_add(queue, &options, is_urgent ? RUN_URGENT : RUN_AUTOMATIC, &run, NULL))
        return NULL;
    schedule_begin(schedule, options.seconds);
    return run;
}

static enum yield yield_of(const json_t *answer)
{
    bool is_cut_short = json_is_true(json_object_get(answer, "cut_short"));

    if (!answer)
        return YIELD_FAILURE;
    if (!json_array_size(json_object_get(answer, "holders")) &&
        !json_array_size(json_object_get(answer, "sites")) &&
        !json_array_size(json_object_get(answer, "hints")))
        return is_cut_short ? YIELD_NO_TIME : YIELD_NOTHING;
    return is_cut_short || json_is_true(json_object_get(answer, "starting")) ? YIELD_DOUBTFUL
                                                                             : YIELD_FINDING;
}

bool turn_end(struct schedule *schedule, const struct run *run)
{
    json_t *answer = run_answer(run) ? json_loads(run_answer(run), 0, NULL) : NULL;
    bool is_kept = schedule_end(schedule, yield_of(answer));

    json_decref(answer);
    return is_kept;
}
