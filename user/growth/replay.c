#include "growth/replay.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

#include "base/text.h"
#include "growth/constants.h"
#include "growth/detector.h"
#include "growth/risk.h"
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

static struct trend trend_in_steps(struct trend trend, double seconds_per_step)
{
    trend.rate_bytes_per_second *= seconds_per_step;
    trend.rate_low_bytes_per_second *= seconds_per_step;
    trend.rate_high_bytes_per_second *= seconds_per_step;
    trend.since_seconds /= seconds_per_step;
    return trend;
}

static struct risk risk_in_steps(struct risk risk, double seconds_per_step)
{
    risk.rate_bytes_per_second *= seconds_per_step;
    risk.since_seconds /= seconds_per_step;
    risk.seconds_left /= seconds_per_step;
    return risk;
}

static bool begin_episode(struct series_analysis *result, double seconds)
{
    double since_seconds = rint(result->verdict.trend.since_seconds * 1000) / 1000;

    return ARRAY_ADD_SLIDING(&result->episodes, MAX_EPISODES, &result->episodes_dropped,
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

static int note_warning(struct series_analysis *result, enum tracked change, double seconds)
{
    if (change == TRACKED_BEGINNING &&
        !ARRAY_ADD_SLIDING(&result->warnings, MAX_EPISODES, &result->warnings_dropped,
                           (struct warning){seconds, NAN, result->verdict.seconds_to_limit, false}))
        return -ENOMEM;
    if (change == TRACKED_END)
        result->warnings.items[result->warnings.count - 1].ended_seconds = seconds;
    else if (result->verdict.risk.level == RISK_FULL)
        result->warnings.items[result->warnings.count - 1].became_full = true;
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
    struct tracker growth = {0}, at_risk = {0};
    struct risk_history peaks = {0};
    double stretch = 1;

    if (!result)
        return -ENOMEM;
    if (analysis->by_step) {
        stretch = STEP_SPAN_SECONDS / (analysis->min_span * steps_per_row(samples, series->count));
        options.min_span_seconds = STEP_SPAN_SECONDS;
    }
    text_copy(result->name, sizeof(result->name), series->name);
    text_copy(result->command, sizeof(result->command), series->command);
    result->sample_count = series->count;
    result->duration_seconds = seconds_in(samples, series->count - 1);
    result->last_bytes = samples[series->count - 1].bytes;
    result->verdict = verdict_from_trend(series->signal, trend_without_growth(STATE_UNKNOWN));
    result->verdict.limit_bytes = limit_bytes;

    struct detector *detector = detector_new(&options);
    int err = detector ? thin(result, samples) : -ENOMEM;

    for (size_t i = 0; !err && i < series->count; i++) {
        struct verdict *verdict = &result->verdict;
        double seconds = seconds_in(samples, i);
        struct risk_sample sample = {seconds * stretch, samples[i].bytes, limit_bytes,
                                     signal_is_on_device(series->signal)};

        detector_add(detector, sample.seconds, sample.level);
        verdict->trend = trend_in_steps(detector_trend(detector), stretch);
        verdict->seconds_to_limit = trend_seconds_to_limit(&verdict->trend, limit_bytes);
        if (!isnan(limit_bytes))
            verdict_set_risk(verdict, risk_in_steps(risk_add(&peaks, sample), stretch));
        err = note_episode(result, tracker_add(&growth, verdict_is_growing(verdict)), seconds)
                  ?: note_warning(result, tracker_add(&at_risk, verdict_is_at_risk(verdict)),
                                  seconds);
    }
    detector_free(detector);
    return err;
}
