#include "growth/risk.h"

#include <math.h>
#include <string.h>

#include "base/macros.h"

/* The values were chosen on the runs in docs/risk.md. After a change, measure them again. */
#define MIN_USED_SHARE   0.625 /* Of the limit: healthy jobs often start up to a little over half */
#define NOISE_SHARE      0.03  /* Of the limit: so much of any gain may be chance */
#define MAX_ROOM_IN_GAIN 0.7   /* A rise that has come this far is likely to go that much further */
#define MIN_EVENNESS     0.5   /* Leaves room for stairs, and none for a single step */
#define BRIEF_EVENNESS   0.85  /* A brief rise is usually a start-up, which soon slows */
#define BRIEF_WINDOWS    4     /* Brief is less than this many of the shortest windows */
#define FRESH_SECONDS    3600  /* Half the room must have gone this lately, or there is no hurry */
#define PACE_EVENNESS    0.2   /* A forecast asks for less, so that it outlasts a stair's tread */

/* The shortest window is this many intervals, within these bounds, and at least three. */
#define SHORTEST_INTERVALS 6.5
#define SHORTEST_SECONDS   5
#define ENOUGH_SECONDS     32

#define FULL_SHARE        0.955 /* The kernel keeps a few percent, so a full node shows about 96% */
#define FREED_SHARE       0.9   /* It stays full down to here, so that it does not flap */
#define STALL_AGE_SHARE   0.0625 /* Of the rise's age: with no room at all, the pause that counts */
#define POOL_FILL_SECONDS 1800   /* A pool that fills sooner was only starting */

/* Of the peak. Where memory has not been swinging, a fall means that it was freed. */
#define SWING_SHARE 0.85
#define FALL_SHARE  0.6

/* Two points become one where that costs the least, for their age. */
static void merge_two_points(struct risk_history *history, double now_seconds)
{
    const double *seconds = history->seconds;
    double least = INFINITY;
    size_t gone = 1;

    for (size_t i = 1; i + 1 < history->count; i++) {
        double cost = (seconds[i + 1] - seconds[i - 1]) / (now_seconds - seconds[i + 1]);

        gone = cost < least ? i : gone;
        least = MIN(cost, least);
    }
    history->tops[gone + 1] = MAX(history->tops[gone], history->tops[gone + 1]);
    for (history->count--; gone < history->count; gone++) {
        history->seconds[gone] = history->seconds[gone + 1];
        history->tops[gone] = history->tops[gone + 1];
    }
}

/* The highest level from the point `first` until that time. */
static double peak_at(const struct risk_history *history, size_t first, double seconds)
{
    const double *times = history->seconds;
    double peak = history->tops[first];

    for (size_t i = first + 1; i < history->count && times[i - 1] < seconds; i++)
        if (history->tops[i] > peak)
            peak += (history->tops[i] - peak) *
                    MIN((seconds - times[i - 1]) / (times[i] - times[i - 1]), 1);
    return peak;
}

/* From one point until now. */
struct window {
    double seconds;
    double gain;     /* Of the peak */
    double evenness; /* What the poorest third gained, as a part of its share */
};

static struct window window_from(const struct risk_history *history, size_t first)
{
    double start = history->seconds[first];
    struct window window = {history->seconds[history->count - 1] - start, 0, 0};
    double poorest = INFINITY;

    for (int third = 1; third <= 3; third++) {
        double gain =
            peak_at(history, first, third < 3 ? start + window.seconds * third / 3 : INFINITY) -
            history->tops[first];

        poorest = MIN(poorest, gain - window.gain);
        window.gain = gain;
    }
    window.evenness = window.gain > 0 ? 3 * poorest / window.gain : 0;
    return window;
}

/* Call it at a new peak. Any window can raise the warning, and the most even one gives the rate. */
static void look_for_rise(struct risk_history *history, double peak, double limit)
{
    const double *seconds = history->seconds;
    double now = seconds[history->count - 1];
    double interval = now - seconds[history->count - 2];
    double shortest = MIN(MAX(SHORTEST_INTERVALS * interval, SHORTEST_SECONDS), ENOUGH_SECONDS);
    double room = MAX(limit - peak, 0);
    double old_peak = peak_at(history, 0, now - FRESH_SECONDS);
    double best_evenness = 0;

    for (size_t i = 0; i + 3 < history->count && now - seconds[i] >= shortest; i++) {
        struct window window = window_from(history, i);
        double noise = MIN(NOISE_SHARE * limit, (room + window.gain) / 2);
        bool is_brief = window.seconds < BRIEF_WINDOWS * shortest;

        /* Up to a peak that the job has already lived through, a rise proves nothing. */
        old_peak = MAX(old_peak, history->tops[i]);
        if (window.evenness < (is_brief ? BRIEF_EVENNESS : MIN_EVENNESS) ||
            room > MAX_ROOM_IN_GAIN * (window.gain - noise) || room > 2 * (peak - old_peak))
            continue;
        if (history->level < RISK_NEAR && best_evenness == 0)
            history->since_seconds = seconds[i];
        /* A job that the kernel throttles at its limit creeps on, and that is not its own pace. */
        if (window.evenness > best_evenness && (room > 0 || history->level < RISK_NEAR))
            history->per_second = window.gain / window.seconds;
        best_evenness = MAX(best_evenness, window.evenness);
        /* Until a third of the window has gained nothing. */
        history->until_seconds = MAX(history->until_seconds, now + window.seconds / 3);
        history->swings = history->dip_seconds > (history->since_seconds + now) / 2;
    }
}

/* In twice the time that it was given, it has kept less than a quarter of its pace. */
static bool has_stalled(const struct risk_history *history, double peak)
{
    double now = history->seconds[history->count - 1];
    double wait = MAX(2 * history->room / history->per_second,
                      STALL_AGE_SHARE * (now - history->since_seconds));

    return peak - peak_at(history, 0, now - wait) < history->per_second * wait / 4;
}

static enum risk_level level_now(const struct risk_history *history, struct risk_sample sample,
                                 double peak)
{
    bool is_held = history->per_second > 0 && sample.seconds <= history->until_seconds;
    bool was_starting =
        sample.is_pool && history->until_seconds - history->since_seconds < POOL_FILL_SECONDS;
    bool has_no_room = history->level == RISK_FULL
                           ? sample.level >= FREED_SHARE * sample.limit
                           : is_held && !was_starting && sample.level >= FULL_SHARE * sample.limit;

    if (has_no_room && has_stalled(history, peak))
        return RISK_FULL;
    return is_held ? RISK_NEAR : RISK_NONE;
}

/* Returns the peak that still counts. */
static double note_fall(struct risk_history *history, struct risk_sample sample, double peak)
{
    bool has_fallen = sample.level < FALL_SHARE * peak;

    if (sample.level < SWING_SHARE * peak)
        history->dip_seconds = sample.seconds;
    if (has_fallen && !history->swings)
        history->until_seconds = -INFINITY;
    /* Such a peak was a death, or dates from when there was more room. It would hide every rise. */
    if (peak > sample.limit ? sample.level < FREED_SHARE * sample.limit
                            : has_fallen && peak >= FULL_SHARE * sample.limit) {
        history->count = 0;
        return NAN;
    }
    return peak;
}

static void add_sample(struct risk_history *history, struct risk_sample sample)
{
    double peak = history->count ? note_fall(history, sample, peak_at(history, 0, INFINITY)) : NAN;
    float level = (float)sample.level;

    if (history->count == RISK_POINTS)
        merge_two_points(history, sample.seconds);
    history->seconds[history->count] = sample.seconds;
    history->tops[history->count++] = level;
    if (level > peak && level >= MIN_USED_SHARE * sample.limit)
        look_for_rise(history, level, sample.limit);
    peak = fmax(peak, level);
    history->room = isfinite(sample.limit) ? MAX(sample.limit - peak, 0) : NAN;
    if (isfinite(sample.limit))
        history->level = level_now(history, sample, peak);
}

struct risk risk_add(struct risk_history *history, struct risk_sample sample)
{
    if (isfinite((float)sample.level) &&
        (!history->count || sample.seconds > history->seconds[history->count - 1]))
        add_sample(history, sample);
    if (!history->count || isnan(history->room))
        return risk_without_rise(RISK_UNKNOWN);
    if (history->level < RISK_NEAR)
        return risk_without_rise(RISK_NONE);
    return (struct risk){history->level, history->since_seconds, history->per_second,
                         history->level == RISK_FULL ? 0 : history->room / history->per_second};
}

double risk_pace(const struct risk_history *history, double since_seconds)
{
    size_t first = 0;

    while (first < history->count && history->seconds[first] < since_seconds)
        first++;
    if (first + 3 >= history->count)
        return NAN;

    struct window window = window_from(history, first);

    return window.evenness >= PACE_EVENNESS ? window.gain / window.seconds : NAN;
}

void risk_restore(struct risk_history *history, const void *saved, size_t size)
{
    if (size != sizeof(*history))
        return;
    memcpy(history, saved, size);
    if (history->count > RISK_POINTS || (unsigned)history->level >= RISK_LEVEL_COUNT)
        *history = (struct risk_history){0};
}
