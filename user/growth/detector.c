#include "growth/detector.h"

#include <errno.h>
#include <math.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "growth/bar.h"
#include "growth/episode.h"
#include "growth/line.h"
#include "growth/lookalike.h"
#include "growth/past.h"
#include "growth/stairs.h"

#define LAYOUT       4 /* Raise it when the meaning of the saved bytes changes */
#define MAX_SCALES   19
#define WEEK_SECONDS (7 * 86400.0)
#define MAX_VALUE    1e19 /* Of bytes or seconds: beyond it a sample is nonsense */

#define WINDOW_STEP      4 /* Points between one window of a scale and the next */
#define UNHURRIED_SCALES 3
#define STAIR_MARGIN     4 /* The rise of three stairs, over the usual fall */

const struct detector_options detector_interactive_defaults = {30, 8 * MIB};
const struct detector_options detector_unattended_defaults = {300, 32 * MIB};

struct detector {
    uint32_t layout;
    uint32_t scale_count;
    struct detector_options options;
    struct trend trend;

    /* Everything below counts from the first sample, so that no offset can change a verdict. */
    double origin_seconds;
    double origin_bytes;
    double now_seconds;
    struct climb climb;

    struct point open; /* The finest point, while its samples arrive: the lowest of them */
    double close_seconds;

    struct stairs stairs;
    struct teeth teeth;
    struct running_episode episode;
    struct line lines[1 + MAX_SCALES]; /* The growth that each scale shows now, then the stairs' */
    struct scale scales[];
};

#define DETECTOR_SIZE(scales) (sizeof(struct detector) + (scales) * sizeof(struct scale))
_Static_assert(DETECTOR_SIZE(MAX_SCALES) <= 8 * KIB, "a series may keep 8 KiB");

static const struct point empty_point = {0, INFINITY, -INFINITY};

static double point_seconds(const struct detector_options *options)
{
    return options->min_span_seconds / LINE_MIN_POINTS;
}

struct detector *detector_new(const struct detector_options *options)
{
    uint32_t count = 4;

    while (count < MAX_SCALES &&
           ldexp(point_seconds(options) * SCALE_POINTS, (int)count - 1) < WEEK_SECONDS)
        count++;

    struct detector *detector = calloc(1, DETECTOR_SIZE(count));

    if (!detector)
        return NULL;
    detector->layout = LAYOUT;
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

static bool counts(struct detector *detector, const struct past *past, const struct line *line)
{
    teeth_note_rise(&detector->teeth, line);
    return !teeth_explain(&detector->teeth, &detector->options, line) &&
           (detector->episode.ongoing || !warm_up_explains(&detector->options, past, line));
}

/* The longest window of this scale that shows growth. */
static struct line judge_scale(struct detector *detector, const struct past *past, size_t index)
{
    const struct scale *scale = &past->scales[index];
    struct line line;

    if (scale_size(scale) < LINE_MIN_POINTS)
        return (struct line){0};

    struct bar bar = bar_for_scale(&detector->options, past, &detector->climb, index);

    for (size_t count = SCALE_POINTS; count >= LINE_MIN_POINTS; count -= WINDOW_STEP)
        if (count <= scale_size(scale) && line_find(scale_last(scale, count), count, &bar, &line) &&
            counts(detector, past, &line))
            return line;
    return (struct line){0};
}

static struct line judge_stairs(struct detector *detector, const struct past *past)
{
    double fall = scale_usual_fall_bytes(detector->scales);
    struct line line;

    stairs_update(&detector->stairs, detector->scales,
                  MAX(detector->options.min_growth_bytes / 4, fall));
    if (stairs_find(&detector->stairs, past->now_seconds, &line) &&
        line_rise_bytes(&line) >= MAX(detector->options.min_growth_bytes, STAIR_MARGIN * fall) &&
        counts(detector, past, &line))
        return line;
    return (struct line){0};
}

static void judge(struct detector *detector, size_t changed_scales)
{
    struct past past = {detector->scales, detector->scale_count, detector->now_seconds};

    teeth_note_level(&detector->teeth, detector->scales);
    /* Growth already reported needs no hurry, so the finest scales are fitted less often. */
    if (detector->episode.ongoing && changed_scales < UNHURRIED_SCALES)
        changed_scales = 0;
    for (size_t i = 0; i < changed_scales; i++)
        detector->lines[i] = judge_scale(detector, &past, i);
    detector->lines[past.count] = judge_stairs(detector, &past);
    if (scale_size(detector->scales) < LINE_MIN_POINTS ||
        past.now_seconds < warm_up_seconds(&detector->options))
        return;

    episode_update(&detector->episode, &detector->options, &past, detector->lines, past.count + 1);
    if (!detector->episode.ongoing) {
        detector->trend = trend_without_growth(STATE_STEADY);
        return;
    }
    detector->trend = episode_trend(&detector->episode, &past);
    detector->trend.since_seconds += detector->origin_seconds;
    detector->trend.peak_bytes += detector->origin_bytes;
}

static void close_point(struct detector *detector)
{
    double width = point_seconds(&detector->options);
    size_t changed = scales_add(detector->scales, detector->scale_count, detector->open);

    detector->open = empty_point;
    /* A little early, so that a sample which is due just then closes the point despite rounding. */
    detector->close_seconds = (floor(detector->now_seconds / width + 1e-3) + 1 - 1e-3) * width;
    judge(detector, changed);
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
        open->bytes = (float)bytes;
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

    if (size != DETECTOR_SIZE(detector->scale_count))
        return -EINVAL;
    memcpy(&saved, state, sizeof(saved));
    if (saved.layout != LAYOUT || saved.scale_count != detector->scale_count ||
        saved.options.min_span_seconds != detector->options.min_span_seconds ||
        saved.options.min_growth_bytes != detector->options.min_growth_bytes ||
        (unsigned)saved.trend.state > STATE_GROWING)
        return -EINVAL;
    memmove(detector, state, size);
    return 0;
}
