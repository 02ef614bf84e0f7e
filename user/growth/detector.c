#include "growth/detector.h"

#include <errno.h>
#include <math.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "growth/episode.h"
#include "growth/history.h"
#include "growth/line.h"
#include "growth/lookalike.h"
#include "growth/stairs.h"

#define LAYOUT       2 /* Raise it when the meaning of the saved bytes changes */
#define MAX_SCALES   19
#define WEEK_SECONDS (7 * 86400.0)
#define MAX_VALUE    1e19 /* Of bytes or seconds: beyond it a sample is nonsense */

#define CLIMB_MARGIN  4   /* A rise, over a sawtooth's climb from one sample to the next */
#define CLIMB_WEIGHT  64  /* The samples that the climb is averaged over */
#define STAIR_MARGIN  4   /* The rise of three stairs, over the usual fall */
#define MAX_DOUBT     1.3 /* What the shortest windows must show, over what the longest must */
#define SURE_WARM_UPS 32  /* The window at which no doubt is left */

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
    double last_bytes;
    double last_gain_bytes;
    double climb_bytes;

    struct point open; /* The finest point, while its samples arrive: the lowest of them */
    double close_seconds;

    struct stairs stairs;
    struct teeth teeth;
    struct episode episode;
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

static bool counts(struct detector *detector, const struct history *history,
                   const struct line *line)
{
    teeth_note_rise(&detector->teeth, line);
    return !teeth_explain(&detector->teeth, line) &&
           (detector->episode.ongoing || !warm_up_explains(&detector->options, history, line));
}

/*
 * Short windows are many, and what they pass over a longer one will soon catch, so they are asked
 * for more evidence. Long ones are few, and real jobs wander at that scale.
 */
static double doubt(const struct detector *detector, double window_seconds)
{
    double share = window_seconds / (SURE_WARM_UPS * warm_up_seconds(&detector->options));

    return MAX_DOUBT - (MAX_DOUBT - 1) * MIN(share, 1);
}

/* The longest window of this scale that shows growth. */
static struct line judge_scale(struct detector *detector, const struct history *history,
                               const struct scale *scale)
{
    struct bar bar = {
        .rise_bytes = MAX(detector->options.min_growth_bytes, CLIMB_MARGIN * detector->climb_bytes),
        .fall_bytes = scale_usual_fall_bytes(scale),
    };
    struct line line;

    for (size_t count = SCALE_POINTS; count >= LINE_MIN_POINTS; count -= 4) {
        const struct point *points = scale_last(scale, count);

        if (count > scale_size(scale))
            continue;
        bar.doubt = doubt(detector, history->now_seconds - points->seconds);
        if (line_find(points, count, &bar, &line) && counts(detector, history, &line))
            return line;
    }
    return (struct line){0};
}

static struct line judge_stairs(struct detector *detector, const struct history *history)
{
    struct line line;

    stairs_update(&detector->stairs, detector->scales, detector->options.min_growth_bytes / 4);
    if (stairs_find(&detector->stairs, history->now_seconds, &line) &&
        line_rise_bytes(&line) >= detector->options.min_growth_bytes &&
        line_rise_bytes(&line) >= STAIR_MARGIN * scale_usual_fall_bytes(detector->scales) &&
        counts(detector, history, &line))
        return line;
    return (struct line){0};
}

static void judge(struct detector *detector, size_t changed_scales)
{
    struct history history = {detector->scales, detector->scale_count, detector->now_seconds};

    teeth_note_level(&detector->teeth, detector->scales);
    for (size_t i = 0; i < changed_scales; i++)
        detector->lines[i] = judge_scale(detector, &history, &detector->scales[i]);
    detector->lines[history.count] = judge_stairs(detector, &history);
    if (scale_size(detector->scales) < LINE_MIN_POINTS ||
        history.now_seconds < warm_up_seconds(&detector->options))
        return;

    episode_update(&detector->episode, &detector->options, &history, detector->lines,
                   history.count + 1);
    if (!detector->episode.ongoing) {
        detector->trend = trend_without_growth(STATE_STEADY);
        return;
    }
    detector->trend = episode_trend(&detector->episode, &history);
    detector->trend.since_seconds += detector->origin_seconds;
    detector->trend.floor_bytes += detector->origin_bytes;
    detector->trend.peak_bytes += detector->origin_bytes;
}

/*
 * A sawtooth's troughs are seen up to one sample late, so if its period drifts against the samples
 * its level seems to creep, by about what it climbs from one sample to the next. Only the smaller
 * of two gains in a row counts as that climb, which leaves out steps, spikes and most noise.
 */
static void measure_climb(struct detector *detector, double bytes)
{
    double gain = bytes - detector->last_bytes;
    double climb = MAX(MIN(gain, detector->last_gain_bytes), 0);

    /* Capped, so that a start-up's few huge gains do not linger. */
    climb = MIN(climb, 8 * detector->climb_bytes + detector->options.min_growth_bytes / 8);
    detector->climb_bytes += (climb - detector->climb_bytes) / CLIMB_WEIGHT;
    detector->last_gain_bytes = gain;
    detector->last_bytes = bytes;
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
    measure_climb(detector, bytes);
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
