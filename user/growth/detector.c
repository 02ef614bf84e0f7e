#include "growth/detector.h"

#include <errno.h>
#include <math.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "growth/detector_state.h"
#include "growth/layout_4.h"

#define MAX_VALUE 1e19 /* Of bytes or seconds: beyond it a sample is nonsense */

static const struct point empty_point = {0, INFINITY, INFINITY, -INFINITY};

static double point_seconds(const struct detector_options *options)
{
    return options->min_span_seconds / LINE_MIN_POINTS;
}

struct detector *detector_new(const struct detector_options *options)
{
    uint32_t count = 4;

    while (count < MAX_SCALES &&
           ldexp(point_seconds(options) * SCALE_POINTS, (int)count - 1) < HISTORY_SECONDS)
        count++;

    struct detector *detector = calloc(1, DETECTOR_SIZE(count));

    if (!detector)
        return NULL;
    detector->layout = DETECTOR_LAYOUT;
    detector->scale_count = count;
    detector->options = *options;
    detector->trend = trend_without_growth(STATE_UNKNOWN);
    detector->origin_seconds = NAN;
    detector->open = empty_point;
    return detector;
}

void detector_free(struct detector *detector)
{
    free(detector);
}

/* A rise may turn out to be a tooth, so it is remembered whether or not it is vetoed. */
static bool survives_vetoes(struct detector *detector, const struct level_history *history,
                            const struct line *line)
{
    const struct detector_options *options = &detector->options;

    sawtooth_note_rise(&detector->sawtooth, line);
    if (sawtooth_explains(&detector->sawtooth, options, line) ||
        hidden_fall_explains(history, line))
        return false;
    return detector->episode.ongoing ||
           !(warm_up_explains(options, history, line) || recovery_explains(options, history, line));
}

/*
 * A step under noise looks like a line only while it is in the middle of the window, but growth
 * stays. So a rough line begins an episode only if its scale gave one at the fit before, too.
 */
static bool is_confirmed(const struct detector *detector, size_t scale, const struct line *line)
{
    return detector->episode.ongoing || line_is_within(line, ROUGH_MARGIN) ||
           (detector->rising_scales >> scale & 1);
}

/* Keeps the longest candidate that survives at each scale that has changed, and the stairs'. */
static void find_growth(struct detector *detector, const struct level_history *history,
                        size_t changed_scales)
{
    struct line line;

    sawtooth_note_level(&detector->sawtooth, history->scales);
    if (detector->episode.ongoing && changed_scales < REFIT_SCALES)
        changed_scales = 0;
    for (size_t i = 0; i < changed_scales; i++) {
        struct candidates candidates =
            candidates_at_scale(&detector->options, history, &detector->climb, i);
        bool found = false;

        while (!found && candidates_next(&candidates, &line))
            found = survives_vetoes(detector, history, &line);
        detector->lines[i] = found && is_confirmed(detector, i, &line) ? line : (struct line){0};
        detector->rising_scales &= ~((uint64_t)1 << i);
        detector->rising_scales |= (uint64_t)found << i;
    }

    bool has_stairs =
        candidate_from_stairs(&detector->options, history, &detector->stairs, &line) &&
        survives_vetoes(detector, history, &line);

    detector->lines[history->count] = has_stairs ? line : (struct line){0};
}

static void follow_episode(struct detector *detector, const struct level_history *history)
{
    episode_update(&detector->episode, &detector->options, history, detector->lines,
                   history->count + 1);
    if (!detector->episode.ongoing) {
        bool unsettled = stairs_may_be_starting(&detector->options, history);

        detector->trend = trend_without_growth(unsettled ? STATE_UNKNOWN : STATE_STEADY);
        return;
    }
    detector->trend = episode_trend(&detector->episode, history);
    detector->trend.since_seconds += detector->origin_seconds;
    detector->trend.peak_bytes += detector->origin_bytes;
}

/* Adds the open point to the history, and judges the series anew. */
static void close_point(struct detector *detector)
{
    double width = point_seconds(&detector->options);
    size_t changed_scales = scales_add(detector->scales, detector->scale_count, detector->open);
    struct level_history history = {detector->scales, detector->scale_count, detector->now_seconds};

    detector->open = empty_point;
    /* A little early, so that a sample which is due just then closes the point despite rounding. */
    detector->close_seconds = (floor(detector->now_seconds / width + 1e-3) + 1 - 1e-3) * width;
    find_growth(detector, &history, changed_scales);
    if (scale_size(history.scales) >= LINE_MIN_POINTS &&
        history.now_seconds >= warm_up_seconds(&detector->options))
        follow_episode(detector, &history);
}

void detector_add(struct detector *detector, double seconds, double bytes)
{
    struct point *open = &detector->open;

    if (!(fabs(seconds) < MAX_VALUE && fabs(bytes) < MAX_VALUE))
        return;

    /* In whole milliseconds, so that a clock with another origin rounds to the same times. */
    double now = rint((seconds - detector->origin_seconds) * 1000) / 1000;

    if (isnan(detector->origin_seconds)) {
        detector->origin_seconds = seconds;
        detector->origin_bytes = bytes;
        now = 0;
    } else if (!(now > detector->now_seconds)) {
        return;
    }
    detector->now_seconds = now;
    bytes -= detector->origin_bytes;
    climb_update(&detector->climb, &detector->options, bytes);
    if ((float)bytes < open->bytes) {
        open->seconds = now;
        open->bytes = open->floor_bytes = (float)bytes;
    }
    open->top_bytes = MAX(open->top_bytes, (float)bytes);
    if (now >= detector->close_seconds)
        close_point(detector);
}

struct trend detector_trend(const struct detector *detector)
{
    return detector->trend;
}

double trend_seconds_to_limit(const struct trend *trend, double limit_bytes)
{
    if (trend->state != STATE_GROWING || !isfinite(limit_bytes) ||
        !(trend->rate_bytes_per_second > 0))
        return NAN;
    return MAX(limit_bytes - trend->peak_bytes, 0) / trend->rate_bytes_per_second;
}

const void *detector_save(const struct detector *detector, size_t *size)
{
    *size = DETECTOR_SIZE(detector->scale_count);
    return detector;
}

int detector_restore(struct detector *detector, const void *state, size_t size)
{
    struct detector saved;

    if (layout_4_restore(detector, state, size))
        return 0;
    if (size != DETECTOR_SIZE(detector->scale_count))
        return -EINVAL;
    memcpy(&saved, state, sizeof(saved));
    if (saved.layout != DETECTOR_LAYOUT || saved.scale_count != detector->scale_count ||
        !detector_can_take(detector, &saved.options, &saved.trend))
        return -EINVAL;
    memmove(detector, state, size);
    return 0;
}
