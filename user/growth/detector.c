#include "growth/detector.h"

#include <errno.h>
#include <math.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "growth/history.h"
#include "growth/line.h"
#include "growth/stairs.h"

#define LAYOUT       1 /* Raise it when the meaning of the saved bytes changes */
#define MAX_SCALES   19
#define WEEK_SECONDS (7 * 86400.0)
#define MAX_VALUE    1e19 /* Of bytes or seconds: beyond it a sample is nonsense */

#define FALL_MARGIN  1.5  /* A rise must be this much more than the usual fall, or than a tooth */
#define ALIAS_MARGIN 2    /* And than a sawtooth's climb from one sample to the next */
#define STALL_PACE   0.25 /* Growth has stopped when it gains less than this part of its rate */
#define STALL_NOISES 8    /* Over the time that it needs to rise by this many times its noise */
#define STALL_SHARE  0.1  /* Or over this part of its age */

const struct detector_options detector_interactive_defaults = {30, 8 * MIB};
const struct detector_options detector_unattended_defaults = {300, 32 * MIB};

/* Growth that may yet be given back, or that was: a sawtooth's tooth. */
struct tooth {
    double start_seconds;
    double end_seconds;
    double base_bytes;
    double height_bytes;
};

struct episode {
    struct line line; /* The best estimate */
    double since_seconds;
    double stall_seconds; /* How long it may pause, going by its noise */
    double pause_seconds; /* The longest pause after which it has resumed */
    double peak_bytes;    /* Above the floor */
    double ended_seconds; /* Of the last one, or 0 */
    double ended_bytes;
};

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
    double climb_bytes; /* The mean gain of a sample that is the second in a row to gain */

    struct point open; /* The finest point, while its samples arrive */
    double close_seconds;

    struct stairs stairs;
    struct tooth rising;
    struct tooth given_back;
    struct episode episode;
    struct line lines[MAX_SCALES]; /* The growth that each scale shows now */
    struct scale scales[];
};

#define DETECTOR_SIZE(scales) (sizeof(struct detector) + (scales) * sizeof(struct scale))
_Static_assert(DETECTOR_SIZE(MAX_SCALES) <= 8 * KIB, "a series may keep 8 KiB");

static const struct point empty_point = {0, INFINITY, -INFINITY};

static double point_seconds(const struct detector_options *options)
{
    return options->min_span_seconds / LINE_MIN_POINTS;
}

/*
 * The time allowed for a warm-up. Jobs take minutes over it whatever the options are, but someone
 * who asks about a span of seconds is looking on, and wants an answer now.
 */
static double patience_seconds(const struct detector *detector)
{
    double span = detector->options.min_span_seconds;

    return MAX(span, MIN(span * span / 60, 1800));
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

static double floor_now(const struct detector *detector)
{
    return scale_last(detector->scales, 1)->floor_bytes;
}

static double onset_seconds(const struct detector *detector, const struct line *line)
{
    return line_onset_seconds(line, detector->scales, detector->scale_count);
}

/* Follows each rise, whether or not it is reported, in case it turns out to be a tooth. */
static void note_rise(struct detector *detector, const struct line *line)
{
    struct tooth *rising = &detector->rising;
    double start = line->end_seconds - line->span_seconds;

    if (rising->height_bytes <= 0 || start > rising->end_seconds) {
        rising->start_seconds = start;
        rising->base_bytes = line_at(line, start);
    }
    rising->end_seconds = detector->now_seconds;
    rising->height_bytes = line->end_bytes - rising->base_bytes;
}

static void note_fall(struct detector *detector)
{
    struct tooth *rising = &detector->rising;
    const struct point *last = scale_last(detector->scales, 2);

    if (rising->height_bytes > 0 && MAX(last[0].floor_bytes, last[1].floor_bytes) <
                                        rising->base_bytes + rising->height_bytes / 2) {
        detector->given_back = *rising;
        rising->height_bytes = 0;
    }
}

/* No longer and no higher than a rise that was given back, and not much slower. */
static bool is_another_tooth(const struct detector *detector, const struct line *line)
{
    const struct tooth *tooth = &detector->given_back;
    double seconds = tooth->end_seconds - tooth->start_seconds;

    return line->span_seconds < FALL_MARGIN * seconds &&
           line_rise_bytes(line) < FALL_MARGIN * tooth->height_bytes &&
           line->bytes_per_second * seconds > tooth->height_bytes / 3;
}

/* Growth shorter than a warm-up must be larger in proportion, and must follow a calm. */
static bool may_be_warm_up(const struct detector *detector, const struct line *line)
{
    double patience = patience_seconds(detector);
    double start = line->end_seconds - line->span_seconds;

    if (line->span_seconds >= patience || patience <= detector->options.min_span_seconds)
        return false;
    if (line_rise_bytes(line) * line->span_seconds < detector->options.min_growth_bytes * patience)
        return true;
    if (detector->trend.state == STATE_GROWING)
        return false;

    const struct point *before =
        history_at(detector->scales, detector->scale_count, start - patience);

    return !before || line_at(line, start) - before->floor_bytes >
                          line->bytes_per_second * (start - before->seconds) / 2;
}

static bool counts(struct detector *detector, const struct line *line)
{
    if (line_rise_bytes(line) < detector->options.min_growth_bytes)
        return false;
    note_rise(detector, line);
    return !is_another_tooth(detector, line) && !may_be_warm_up(detector, line);
}

/* The longest window of this scale that shows growth; or all zeros. */
static struct line judge_scale(struct detector *detector, const struct scale *scale)
{
    double min_rise =
        MAX(FALL_MARGIN * scale_usual_fall_bytes(scale), ALIAS_MARGIN * detector->climb_bytes);
    struct line line;

    min_rise = MAX(min_rise, detector->options.min_growth_bytes);
    for (size_t count = SCALE_POINTS; count >= LINE_MIN_POINTS; count -= 4)
        if (count <= scale_size(scale) &&
            line_find(scale_last(scale, count), count, min_rise, &line) && counts(detector, &line))
            return line;
    return (struct line){0};
}

static double relative_margin(const struct line *line)
{
    return line->margin_bytes_per_second / line->bytes_per_second;
}

/* Takes the most precise of the lines that show growth, and the pause that they allow. */
static bool estimate(const struct detector *detector, const struct line *stairs,
                     struct episode *episode)
{
    const struct line *best = NULL;
    double shortest = INFINITY;
    double stall = 0;

    for (size_t i = 0; i <= detector->scale_count; i++) {
        const struct line *line = i < detector->scale_count ? &detector->lines[i] : stairs;

        if (!(line->bytes_per_second > 0))
            continue;
        if (!best || relative_margin(line) < relative_margin(best) - 1e-4)
            best = line;
        shortest = MIN(shortest, line->span_seconds);
        stall = MAX(stall, STALL_NOISES * line->noise_bytes / line->bytes_per_second);
    }
    if (!best)
        return false;
    episode->line = *best;
    episode->stall_seconds = MAX(stall, shortest / 4);
    return true;
}

static bool has_stalled(const struct detector *detector, const struct episode *episode)
{
    double seconds = MAX(MAX(episode->stall_seconds, 2 * episode->pause_seconds),
                         MAX(STALL_SHARE * (detector->now_seconds - episode->since_seconds),
                             detector->options.min_span_seconds));

    for (size_t i = 0; i < detector->scale_count; i++) {
        size_t count = scale_size(&detector->scales[i]);
        const struct point *first = scale_last(&detector->scales[i], count);
        const struct point *last = first + count - 1;

        if (count < 4 || last->seconds - first->seconds < seconds)
            continue;
        while (last - first > 3 && last->seconds - first[1].seconds >= seconds)
            first++;
        /* Two points at each end, so that neither a spike nor a dip ends the growth. */
        return MAX(last[0].floor_bytes, last[-1].floor_bytes) -
                   MIN(first[0].floor_bytes, first[1].floor_bytes) <
               STALL_PACE * episode->line.bytes_per_second * (last->seconds - first->seconds);
    }
    return false;
}

static bool may_begin(const struct detector *detector, struct episode *episode)
{
    const struct line *line = &episode->line;
    bool resumes = line->end_seconds - line->span_seconds < episode->ended_seconds &&
                   episode->ended_seconds > 0;

    /* Growth that was withdrawn comes back only on new ground, and may then pause for longer. */
    if (resumes && floor_now(detector) < episode->ended_bytes + detector->options.min_growth_bytes)
        return false;
    episode->since_seconds = onset_seconds(detector, line);
    if (detector->now_seconds - episode->since_seconds < detector->options.min_span_seconds ||
        has_stalled(detector, episode))
        return false;
    return true;
}

static double usual_peak_bytes(const struct detector *detector)
{
    const struct episode *episode = &detector->episode;
    double memory =
        MAX(detector->now_seconds - episode->since_seconds, 20 * patience_seconds(detector));
    double peak = 0;

    for (size_t i = 0; i < detector->scale_count; i++) {
        const struct scale *scale = &detector->scales[i];
        size_t count = scale_size(scale);

        /* A finer scale than the line's has another floor. */
        if (count < 4 || detector->now_seconds - scale_last(scale, count)->seconds <
                             0.8 * episode->line.span_seconds)
            continue;

        double usual = scale_usual_peak_bytes(scale, episode->line.bytes_per_second,
                                              detector->now_seconds - memory);

        peak = MAX(peak, usual);
    }
    return peak;
}

static void publish_growth(struct detector *detector)
{
    const struct episode *episode = &detector->episode;
    const struct line *line = &episode->line;
    double floor = line_at(line, detector->now_seconds);

    /* The line runs on while the growth pauses; the floor does not. */
    floor = MIN(floor, floor_now(detector) + 2 * line->noise_bytes + episode->peak_bytes);
    detector->trend = (struct trend){
        .state = STATE_GROWING,
        .rate_bytes_per_second = line->bytes_per_second,
        .rate_low_bytes_per_second = MAX(line->bytes_per_second - line->margin_bytes_per_second, 0),
        .rate_high_bytes_per_second = line->bytes_per_second + line->margin_bytes_per_second,
        .since_seconds = detector->origin_seconds + episode->since_seconds,
        .floor_bytes = detector->origin_bytes + floor,
        .peak_bytes = detector->origin_bytes + floor + episode->peak_bytes,
    };
}

static void withdraw(struct detector *detector)
{
    struct episode *episode = &detector->episode;

    episode->ended_seconds = detector->now_seconds;
    episode->ended_bytes = floor_now(detector);
    detector->trend = trend_without_growth(STATE_STEADY);
}

static void judge(struct detector *detector, size_t changed_scales)
{
    bool was_growing = detector->trend.state == STATE_GROWING;
    struct episode episode = detector->episode;
    struct line stairs;

    note_fall(detector);
    for (size_t i = 0; i < changed_scales; i++)
        detector->lines[i] = judge_scale(detector, &detector->scales[i]);
    if (!stairs_find(&detector->stairs, detector->now_seconds, &stairs) ||
        !counts(detector, &stairs))
        stairs = (struct line){0};
    if (scale_size(detector->scales) < LINE_MIN_POINTS ||
        detector->now_seconds < patience_seconds(detector))
        return;

    bool seen = estimate(detector, &stairs, &episode);

    if (was_growing && has_stalled(detector, &episode)) {
        withdraw(detector);
    } else if (was_growing || (seen && may_begin(detector, &episode))) {
        detector->episode = episode;
        if (!was_growing || changed_scales > 3)
            detector->episode.peak_bytes = usual_peak_bytes(detector);
        publish_growth(detector);
    } else {
        detector->trend.state = STATE_STEADY;
    }
}

/*
 * A sawtooth's troughs are seen up to one sample late. If its period drifts against the samples,
 * the floor seems to creep by that sample's climb.
 */
static void measure_climb(struct detector *detector, double bytes)
{
    double gain = bytes - detector->last_bytes;
    double climb = MIN(gain, detector->last_gain_bytes);

    if (detector->now_seconds > 0 && climb > 0)
        detector->climb_bytes +=
            (MIN(climb, 4 * detector->climb_bytes + MIB) - detector->climb_bytes) / 32;
    else
        detector->climb_bytes *= 1 - 1.0 / 64;
    detector->last_gain_bytes = gain;
    detector->last_bytes = bytes;
}

static void close_point(struct detector *detector)
{
    double width = point_seconds(&detector->options);
    size_t changed = history_add(detector->scales, detector->scale_count, detector->open);

    detector->open = empty_point;
    detector->close_seconds = (floor(detector->now_seconds / width + 1e-3) + 1 - 1e-3) * width;
    stairs_update(&detector->stairs, detector->scales, detector->options.min_growth_bytes / 4);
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
    if ((float)bytes < open->floor_bytes) {
        open->seconds = now;
        open->floor_bytes = (float)bytes;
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
