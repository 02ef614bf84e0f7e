#include "growth/replay.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "growth/constants.h"
#include "growth/detector.h"
#include "growth/tracker.h"

/* Steps are stretched so that the minimum span takes this long, which allows no extra warm-up. */
#define STEP_SPAN_SECONDS 60

struct analysis replay_begin(bool by_step, double min_span, double min_growth_bytes)
{
    struct detector_options options = {min_span, min_growth_bytes};

    return (struct analysis){
        .by_step = by_step,
        .min_span = min_span,
        .min_growth_bytes = min_growth_bytes,
        .warm_up_seconds = by_step ? NAN : warm_up_seconds(&options),
        .min_samples =
            by_step ? (size_t)fmax(ceil(min_span) + 1, LINE_MIN_POINTS) : LINE_MIN_POINTS,
    };
}

static int thin(struct series_analysis *result, const struct sample *samples)
{
    size_t count = result->sample_count;
    double width = result->duration_seconds / CHART_POINTS;

    for (size_t stretch = 1, i = 0; stretch <= CHART_POINTS && i < count; stretch++) {
        double end = stretch < CHART_POINTS ? (double)stretch * width : INFINITY;
        struct chart_point point = {.low_bytes = INFINITY};
        size_t first = i;

        for (; i < count && samples[i].seconds - samples[0].seconds <= end; i++) {
            point.seconds += samples[i].seconds - samples[0].seconds;
            point.mean_bytes += samples[i].bytes;
            point.low_bytes = MIN(point.low_bytes, samples[i].bytes);
            point.high_bytes = MAX(point.high_bytes, samples[i].bytes);
        }
        if (i == first)
            continue;
        point.seconds /= (double)(i - first);
        point.mean_bytes /= (double)(i - first);
        if (!ARRAY_ADD(&result->points, CHART_POINTS, point))
            return -ENOMEM;
    }
    return 0;
}

/* The steps from one row to the next, going by the first rows, so later ones change nothing. */
static double steps_per_row(const struct sample *samples, size_t count)
{
    size_t rows = MIN(count - 1, LINE_MIN_POINTS - 1);
    size_t skipped = rows > 1; /* Many logs begin 0, 1, 100, 200 */
    double steps = samples[rows].seconds - samples[skipped].seconds;

    return steps > 0 ? steps / (double)(rows - skipped) : 1;
}

static struct trend in_steps(struct trend trend, double seconds_per_step)
{
    trend.rate_bytes_per_second *= seconds_per_step;
    trend.rate_low_bytes_per_second *= seconds_per_step;
    trend.rate_high_bytes_per_second *= seconds_per_step;
    trend.since_seconds /= seconds_per_step;
    return trend;
}

static bool begin_episode(struct series_analysis *result, double seconds)
{
    double since_seconds = rint(result->verdict.trend.since_seconds * 1000) / 1000;
    struct growth_episode *items = result->episodes.items;

    if (result->episodes.count == MAX_EPISODES) {
        memmove(items, items + 1, --result->episodes.count * sizeof(*items));
        result->episodes_dropped++;
    }
    return ARRAY_ADD(&result->episodes, MAX_EPISODES,
                     (struct growth_episode){.since_seconds = since_seconds,
                                             .detected_seconds = seconds,
                                             .ended_seconds = NAN});
}

static int note_episode(struct series_analysis *result, enum tracked change, double seconds)
{
    if (change == TRACKED_BEGINNING && !begin_episode(result, seconds))
        return -ENOMEM;
    if (change == TRACKED_END)
        result->episodes.items[result->episodes.count - 1].ended_seconds = seconds;
    else if (change != TRACKED_NOTHING)
        result->episodes.items[result->episodes.count - 1].rate_bytes_per_second =
            result->verdict.trend.rate_bytes_per_second;
    return 0;
}

static double seconds_in(const struct sample *samples, size_t index)
{
    return rint((samples[index].seconds - samples[0].seconds) * 1000) / 1000;
}

int replay_series(struct analysis *analysis, const struct recorded_series *series,
                  const struct sample *samples, double limit_bytes)
{
    struct series_analysis *result =
        ARRAY_ADD(&analysis->series, RECORDING_MAX_SERIES, (struct series_analysis){0});
    struct detector_options options = {analysis->min_span, analysis->min_growth_bytes};
    struct tracker tracker = {.max_pause = 0};
    double stretch = 1;

    if (!result)
        return -ENOMEM;
    if (analysis->by_step) {
        stretch = STEP_SPAN_SECONDS / (analysis->min_span * steps_per_row(samples, series->count));
        options.min_span_seconds = STEP_SPAN_SECONDS;
    }
    text_copy(result->name, sizeof(result->name), series->name);
    result->sample_count = series->count;
    result->duration_seconds = seconds_in(samples, series->count - 1);
    result->last_bytes = samples[series->count - 1].bytes;
    result->verdict = verdict_from_trend(series->signal, trend_without_growth(STATE_UNKNOWN));

    struct detector *detector = detector_new(&options);
    int err = detector ? thin(result, samples) : -ENOMEM;

    for (size_t i = 0; !err && i < series->count; i++) {
        double seconds = seconds_in(samples, i);

        detector_add(detector, seconds * stretch, samples[i].bytes);
        result->verdict.trend = in_steps(detector_trend(detector), stretch);
        err = note_episode(result, tracker_add(&tracker, &result->verdict), seconds);
    }
    detector_free(detector);
    result->verdict.limit_bytes = limit_bytes;
    result->verdict.seconds_to_limit = trend_seconds_to_limit(&result->verdict.trend, limit_bytes);
    return err;
}
