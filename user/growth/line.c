#include "growth/line.h"

#include <math.h>

/* Points as doubles, counted from the last one. */
struct window {
    size_t count;
    double seconds[SCALE_POINTS];
    double bytes[SCALE_POINTS];
};

struct fit {
    double slope;
    double intercept;
    double time_squares; /* About the mean time */
};

/* What a fit leaves unexplained. */
struct residuals {
    double squares;
    double noise_bytes;
    double step_bytes; /* The largest jump upwards */
};

static double median_of_three(double a, double b, double c)
{
    return MAX(MIN(a, b), MIN(MAX(a, b), c));
}

/* Good enough to pass over most windows without a fit, and blind to a single outlier. */
static double rough_rise(const struct point *points, size_t count)
{
    const struct point *end = points + count - 3;

    return (median_of_three(end[0].bytes, end[1].bytes, end[2].bytes) -
            median_of_three(points[0].bytes, points[1].bytes, points[2].bytes)) *
           (double)count / (double)(count - 3);
}

/* A sawtooth's middle can drift as it is averaged, but its peaks move only if it really grows. */
static bool peaks_follow(const struct point *points, size_t count, double rise)
{
    const struct point *end = points + count - 3;
    double gain = median_of_three(end[0].top_bytes, end[1].top_bytes, end[2].top_bytes) -
                  median_of_three(points[0].top_bytes, points[1].top_bytes, points[2].top_bytes);

    return fabs(gain * (double)count / (double)(count - 3) - rise) <= PEAK_LEEWAY * rise;
}

/* The median of the five points around one, or of as many as fit. */
static double median_around(const struct point *points, size_t count, size_t at)
{
    const struct point *p = &points[at];

    if (at == 0 || at + 1 == count)
        return p->bytes;
    if (at == 1 || at + 2 == count)
        return median_of_three(p[-1].bytes, p->bytes, p[1].bytes);
    return median_of_three(p->bytes,
                           MAX(MIN(p[-2].bytes, p[-1].bytes), MIN(p[1].bytes, p[2].bytes)),
                           MIN(MAX(p[-2].bytes, p[-1].bytes), MAX(p[1].bytes, p[2].bytes)));
}

/* Leaves out spikes and dips of a point or two. A step, being between its neighbours, stays. */
static void fill_window(struct window *window, const struct point *points, size_t count,
                        double outlier_bytes)
{
    const struct point *last = &points[count - 1];

    window->count = 0;
    for (size_t i = 0; i < count; i++) {
        if (fabs(points[i].bytes - median_around(points, count, i)) > outlier_bytes)
            continue;
        window->seconds[window->count] = points[i].seconds - last->seconds;
        window->bytes[window->count++] = points[i].bytes - last->bytes;
    }
}

static struct fit least_squares(const struct window *window, size_t first, size_t count)
{
    double t = 0, y = 0, tt = 0, ty = 0;

    for (size_t i = first; i < first + count; i++) {
        t += window->seconds[i];
        y += window->bytes[i];
        tt += window->seconds[i] * window->seconds[i];
        ty += window->seconds[i] * window->bytes[i];
    }

    double mean_seconds = t / (double)count;
    double time_squares = tt - t * mean_seconds;
    double slope = (ty - y * mean_seconds) / time_squares;

    return (struct fit){slope, y / (double)count - slope * mean_seconds, time_squares};
}

static struct residuals residuals_of(const struct window *window, const struct fit *fit)
{
    struct residuals residuals = {0};
    double jumps = 0;
    double previous = 0;

    for (size_t i = 0; i < window->count; i++) {
        double error = window->bytes[i] - fit->intercept - fit->slope * window->seconds[i];
        double jump = i ? error - previous : 0;

        residuals.squares += error * error;
        residuals.step_bytes = MAX(residuals.step_bytes, jump);
        jumps += jump * jump;
        previous = error;
    }
    residuals.noise_bytes = sqrt(jumps / (double)(2 * (window->count - 1)));
    return residuals;
}

/* The squared error of the best three flat pieces: what one or two allocator steps look like. */
static double two_steps_error(const struct window *window)
{
    size_t count = window->count;
    double sums[SCALE_POINTS + 1] = {0};
    double inverse[SCALE_POINTS + 1] = {0};
    double tails[SCALE_POINTS] = {0};
    double squares = 0;
    double explained = 0;

    for (size_t i = 0; i < count; i++) {
        sums[i + 1] = sums[i] + window->bytes[i];
        squares += window->bytes[i] * window->bytes[i];
        inverse[i + 1] = 1 / (double)(i + 1);
    }
    for (size_t i = 0; i < count; i++)
        tails[i] = (sums[count] - sums[i]) * (sums[count] - sums[i]) * inverse[count - i];
    for (size_t first = 1; first + 1 < count; first++) {
        double rest = 0;

        for (size_t second = first + 1; second < count; second++) {
            double middle = sums[second] - sums[first];

            rest = MAX(rest, middle * middle * inverse[second - first] + tails[second]);
        }
        explained = MAX(explained, sums[first] * sums[first] * inverse[first] + rest);
    }
    return squares - explained;
}

/* The slope of a part of the window, with the benefit of one standard error. */
static double pace(const struct window *window, size_t first, size_t count, double noise_bytes)
{
    struct fit fit = least_squares(window, first, count);

    return fit.slope + noise_bytes / sqrt(fit.time_squares);
}

static bool keeps_pace(const struct window *window, double slope, double noise_bytes)
{
    size_t half = window->count / 2;
    size_t third = window->count / 3;

    return pace(window, window->count - third, third, noise_bytes) >= MIN_EDGE_PACE * slope &&
           pace(window, 0, third, noise_bytes) >= MIN_EDGE_PACE * slope &&
           pace(window, window->count - half, half, noise_bytes) >=
               MIN_LATE_PACE * pace(window, 0, half, 0);
}

/* A window, with the line through it and what that leaves. */
struct trial {
    struct window window;
    struct residuals residuals;
    double slope_error;
    struct line line;
};

/* False if too many of the points are outliers. */
static bool try_line(struct trial *trial, const struct point *points, size_t count, double rise)
{
    struct window *window = &trial->window;

    fill_window(window, points, count, OUTLIER_SHARE * rise);
    if ((double)(count - window->count) > OUTLIER_SHARE * (double)count)
        return false;

    struct fit fit = least_squares(window, 0, window->count);

    trial->residuals = residuals_of(window, &fit);
    trial->slope_error =
        sqrt(trial->residuals.squares / (double)(window->count - 2) / fit.time_squares);
    trial->line = (struct line){
        .end_seconds = points[count - 1].seconds,
        .end_bytes = (float)(points[count - 1].bytes + fit.intercept),
        .span_seconds = (float)(-window->seconds[0] * (double)count / (double)(count - 1)),
        .bytes_per_second = (float)fit.slope,
        .margin_bytes_per_second =
            (float)MAX(MARGIN_ERRORS * trial->slope_error, MIN_MARGIN * fit.slope),
        .noise_bytes = (float)trial->residuals.noise_bytes,
    };
    return true;
}

static bool clears(const struct trial *trial, const struct threshold *threshold)
{
    const struct residuals *residuals = &trial->residuals;
    double slope = trial->line.bytes_per_second;
    /* Fewer points say less about their own noise, so they must clear more of it. */
    double errors =
        MIN_STANDARD_ERRORS * sqrt((SCALE_POINTS - 2) / (double)(trial->window.count - 2));

    return line_rise_bytes(&trial->line) - residuals->step_bytes >= threshold->rise_bytes &&
           slope >= threshold->strictness * errors * trial->slope_error &&
           keeps_pace(&trial->window, slope, residuals->noise_bytes) &&
           two_steps_error(&trial->window) >= threshold->strictness * residuals->squares;
}

bool line_find(const struct point *points, size_t count, const struct threshold *threshold,
               struct line *line)
{
    double rise = rough_rise(points, count);

    if (!(rise >= ROUGH_RISE_SHARE * threshold->rise_bytes) ||
        (rise < threshold->lone_rise_bytes && !peaks_follow(points, count, rise)))
        return false;

    struct trial trial = {0};

    if (!try_line(&trial, points, count, rise) || !clears(&trial, threshold))
        return false;
    *line = trial.line;
    return true;
}

bool line_fit_since(const struct level_history *history, double since_seconds, struct line *line)
{
    size_t count;
    const struct scale *scale = level_history_reach_back(history, since_seconds, &count);
    struct trial trial = {0};

    /* Growth from the first sample on began before the first point of any scale. */
    for (size_t i = 0; !scale && i < history->count; i++) {
        count = scale_size(&history->scales[i]);
        scale = count < SCALE_POINTS ? &history->scales[i] : NULL;
    }
    /* The first point may be from before the growth. */
    if (!scale || count-- < SCALE_POINTS / 2)
        return false;

    const struct point *points = scale_last(scale, count);

    if (!try_line(&trial, points, count, rough_rise(points, count)))
        return false;
    *line = trial.line;
    return line->bytes_per_second > line->margin_bytes_per_second;
}

double line_onset_seconds(const struct line *line, const struct level_history *history)
{
    double start = line_start_seconds(line);
    double step = line->span_seconds / (double)SCALE_POINTS;
    double onset = start + step;

    for (int i = 0; i < MAX_ONSET_STEPS; i++) {
        const struct point *point = level_history_at(history, onset - step);

        if (!point)
            return 0;

        double above = point->bytes - line_at(line, point->seconds);
        double leeway = ONSET_NOISES * line->noise_bytes + line->bytes_per_second * step +
                        line->bytes_per_second * MAX(start - point->seconds, 0) * ONSET_DRIFT;

        /* Above the line lies the plateau that the growth left; below it, a step or a start. */
        if (above > leeway)
            return MIN(point->seconds + above / line->bytes_per_second,
                       start + ONSET_LATEST_STEPS * step);
        if (above < -leeway)
            break;
        onset = point->seconds;
    }
    return MAX(onset, 0);
}
