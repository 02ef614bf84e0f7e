#include "explain/schedule.h"

#include <math.h>

#define SHORTEST_SECONDS       5 /* Less than this shows no trend */
#define SHORTEST_ALARM_SECONDS 8 /* Where there is time, for the sake of the burst */
#define BREAK_SECONDS          3 /* With no need, after which a rise is a new one */
#define PROMPT_RETRIES         2
#define DURATIONS_APART        10 /* In the long run, a job is explained for a tenth of its time */
#define LEAST_RESERVE_SECONDS  30

void schedule_update(struct schedule *schedule, const struct outlook *outlook)
{
    double passed = outlook->seconds - schedule->outlook.seconds;
    bool is_new_rise =
        outlook->need && !schedule->outlook.need &&
        (!schedule->tried_need || outlook->seconds - schedule->needed_seconds > BREAK_SECONDS);

    schedule->spent_seconds = fmax(schedule->spent_seconds - passed / DURATIONS_APART, 0);
    schedule->outlook = *outlook;
    if (is_new_rise) {
        schedule->rise_seconds = fmin(outlook->since_seconds, outlook->seconds);
        schedule->tried_need = NEED_NONE;
        schedule->misses = 0;
        schedule->kept_is_stale = schedule->kept;
    }
    if (outlook->need)
        schedule->needed_seconds = outlook->seconds;
}

/* Growth may run up two runs' worth of debt. The third is kept for a job at risk. */
static bool can_afford(const struct schedule *schedule)
{
    return schedule->spent_seconds < fmax(schedule->longest_seconds, LEAST_RESERVE_SECONDS) *
                                         (schedule->outlook.need == NEED_AT_RISK ? 3 : 2);
}

static double pause_seconds(const struct schedule *schedule)
{
    const struct outlook *outlook = &schedule->outlook;
    double age = schedule->ended_seconds - schedule->rise_seconds;
    bool is_first = !schedule->tried_need ||
                    (schedule->tried_need == NEED_RISING && outlook->need > NEED_RISING);

    if (is_first || (schedule->misses && schedule->misses <= PROMPT_RETRIES))
        return 0;

    double seconds =
        schedule->is_attended ? age / 3 : fmax(age, DURATIONS_APART * schedule->longest_seconds);

    /* Evidence that is older than the time left is renewed. A job that is full changes no more. */
    return outlook->need == NEED_AT_RISK && outlook->seconds_to_limit > SHORTEST_SECONDS
               ? fmin(seconds, outlook->seconds_to_limit)
               : seconds;
}

static double run_seconds(const struct schedule *schedule)
{
    const struct outlook *outlook = &schedule->outlook;
    double seconds = schedule->longest_seconds;

    if (schedule->is_attended)
        seconds = fmin(
            seconds, fmax((outlook->seconds - schedule->rise_seconds) / 3,
                          outlook->need > NEED_RISING ? SHORTEST_ALARM_SECONDS : SHORTEST_SECONDS));
    return outlook->seconds_to_limit > 0
               ? fmin(seconds, fmax(outlook->seconds_to_limit / 2, SHORTEST_SECONDS))
               : seconds;
}

double schedule_due(const struct schedule *schedule)
{
    return schedule->outlook.need && can_afford(schedule) &&
                   schedule->outlook.seconds - schedule->ended_seconds >= pause_seconds(schedule)
               ? run_seconds(schedule)
               : 0;
}

void schedule_begin(struct schedule *schedule, double seconds)
{
    schedule->began_seconds = schedule->outlook.seconds;
    schedule->planned_seconds = seconds;
    schedule->spent_seconds += seconds;
    schedule->tried_need = schedule->outlook.need;
}

static double seconds_to_go(const struct schedule *schedule)
{
    return fmax(schedule->began_seconds + schedule->planned_seconds - schedule->outlook.seconds, 0);
}

bool schedule_is_overtaken(const struct schedule *schedule)
{
    return schedule->outlook.need == NEED_AT_RISK &&
           seconds_to_go(schedule) >
               fmax(schedule->outlook.seconds_to_limit, run_seconds(schedule));
}

void schedule_abandon(struct schedule *schedule)
{
    schedule->spent_seconds = fmax(schedule->spent_seconds - seconds_to_go(schedule), 0);
    schedule->tried_need = NEED_NONE;
}

bool schedule_end(struct schedule *schedule, enum yield yield)
{
    bool is_kept = yield > YIELD_FAILURE &&
                   (yield >= schedule->kept || (schedule->kept_is_stale && yield > YIELD_NO_TIME));

    schedule->ended_seconds = schedule->outlook.seconds;
    schedule->misses = yield == YIELD_FINDING ? 0 : schedule->misses + 1;
    if (is_kept) {
        schedule->kept = yield;
        schedule->kept_is_stale = schedule->began_seconds < schedule->rise_seconds;
    } else if (yield == YIELD_NOTHING && schedule->is_attended) {
        /* It may have been the start-up's. Or this run met the job's exit, so it takes two. */
        schedule->kept_is_stale = true;
    }
    return is_kept;
}
