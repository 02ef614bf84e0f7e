#include "growth/episode.h"

#include <math.h>

static double relative_margin(const struct line *line)
{
    return line->margin_bytes_per_second / line->bytes_per_second;
}

/* Takes the most precise line that is newer than the last episode. False if there is none. */
static bool estimate(struct running_episode *episode, const struct line *lines, size_t count)
{
    const struct line *best = NULL;
    double shortest = INFINITY;
    double stall = 0;

    episode->shortest_seconds = INFINITY;
    for (const struct line *line = lines; line < lines + count; line++) {
        if (!(line->bytes_per_second > 0) || line->end_seconds < episode->ended_seconds)
            continue;
        if (!best || relative_margin(line) < relative_margin(best))
            best = line;
        shortest = MIN(shortest, line->span_seconds);
        stall = MAX(stall, STALL_NOISES * line->noise_bytes / line->bytes_per_second);
    }
    if (!best)
        return false;
    episode->line = *best;
    episode->stall_seconds = MAX(stall, STALL_LINE_SHARE * shortest);
    episode->shortest_seconds = shortest;
    return true;
}

/* Growth near the noise passes the tests only now and then, and tends to when it looks steep. */
static void refine(struct running_episode *episode, const struct level_history *history)
{
    struct line line;

    if (history->scales->added % SLOW_POINTS == 0 &&
        line_fit_since(history, episode->since_seconds, &line) &&
        line.margin_bytes_per_second < episode->line.margin_bytes_per_second)
        episode->line = line;
}

static double allowed_pause_seconds(const struct running_episode *episode,
                                    const struct detector_options *options,
                                    const struct level_history *history)
{
    double age = history->now_seconds - episode->since_seconds;

    return MAX(episode->stall_seconds, MAX(STALL_AGE_SHARE * age, options->min_span_seconds));
}

static double pace(const struct running_episode *episode, const struct level_history *history,
                   double seconds)
{
    return level_history_pace(history, seconds, episode->line.bytes_per_second,
                              episode->since_seconds);
}

/* A line that fits within the pause shows growth now, whatever came before it. */
static bool has_stalled(const struct running_episode *episode,
                        const struct detector_options *options, const struct level_history *history)
{
    double seconds = allowed_pause_seconds(episode, options, history);

    return episode->shortest_seconds > seconds && pace(episode, history, seconds) < STALL_PACE;
}

/* By the floor, since a spike does not lift it. */
static bool has_gained(const struct line *line, const struct level_history *history, double seconds)
{
    double held = seconds / OPENING_RATIO;
    double gain =
        level_history_floor_bytes(history, held) - level_history_floor_bytes(history, seconds);

    return !(gain < OPENING_PACE * line->bytes_per_second * (seconds - held));
}

/*
 * A line outlives its growth until its scale is next fitted, and a long one hardly bends when the
 * growth stops. So memory must have risen just now, and over a longer time too, lest one small step
 * on a plateau pass. Regular stairs are flat most of the time, and are tested for being overdue.
 */
static bool is_still_rising(const struct line *line, const struct detector_options *options,
                            const struct level_history *history)
{
    double seconds = options->min_span_seconds / 2 + line->span_seconds / (double)SCALE_POINTS;

    return line->is_stairs || (has_gained(line, history, seconds) &&
                               has_gained(line, history, OPENING_RATIO * seconds));
}

static bool may_begin(struct running_episode *episode, const struct detector_options *options,
                      const struct level_history *history)
{
    bool resumes =
        episode->ended_seconds > 0 && line_start_seconds(&episode->line) < episode->ended_seconds;

    if (resumes &&
        scale_last(history->scales, 1)->bytes < episode->ended_bytes + options->min_growth_bytes)
        return false;
    episode->since_seconds = line_onset_seconds(&episode->line, history);
    return history->now_seconds - episode->since_seconds >= options->min_span_seconds &&
           is_still_rising(&episode->line, options, history) &&
           !has_stalled(episode, options, history);
}

/*
 * A peak is measured against the level that follows it, so that growth is never taken for one, or
 * against the line where that is higher, so that a dip or a trough is not.
 */
static double usual_peak_at(const struct scale *scale, const struct line *line,
                            double since_seconds)
{
    size_t count = scale_size(scale);
    const struct point *points = scale_last(scale, count);
    struct two_largest peaks = {0};

    for (size_t i = 1; i < count; i++) {
        const struct point *before = &points[i - 1];
        double level = MAX(points[i].bytes, line_at(line, points[i].seconds));
        double growth = MIN(line->bytes_per_second * (points[i].seconds - before->seconds),
                            MAX(points[i].bytes - before->bytes, 0));
        double peak = before->top_bytes - (level - growth / 2);

        if (before->seconds < since_seconds || !(peak > peaks.second))
            continue;
        two_largest_add(&peaks, peak);
        /* The same peak may reach into the next point, and must not count twice. */
        i += points[i].top_bytes - level > peak / 2;
    }
    return peaks.second;
}

static double usual_peak_bytes(const struct running_episode *episode,
                               const struct detector_options *options,
                               const struct level_history *history)
{
    double since = MIN(episode->since_seconds,
                       history->now_seconds - PEAK_WARM_UPS * warm_up_seconds(options));
    double peak = 0;

    for (size_t i = 0; i < history->count; i++)
        peak = fmax(peak, usual_peak_at(&history->scales[i], &episode->line, since));
    return peak;
}

void episode_update(struct running_episode *episode, const struct detector_options *options,
                    const struct level_history *history, const struct line *lines,
                    size_t line_count)
{
    struct running_episode next = *episode;
    bool seen = estimate(&next, lines, line_count);

    /* The bend where growth stops looks like noise to a long line, and must not buy it time. */
    if (episode->ongoing && next.stall_seconds > episode->stall_seconds &&
        pace(&next, history, allowed_pause_seconds(episode, options, history)) < HEALTHY_PACE)
        next.stall_seconds = episode->stall_seconds;
    if (episode->ongoing && !seen)
        refine(&next, history);
    if (episode->ongoing && has_stalled(&next, options, history)) {
        next.ongoing = false;
        next.ended_seconds = history->now_seconds;
        next.ended_bytes = scale_last(history->scales, 1)->bytes;
    } else if (episode->ongoing || (seen && may_begin(&next, options, history))) {
        if (!episode->ongoing || history->scales->added % SLOW_POINTS == 0)
            next.peak_bytes = usual_peak_bytes(&next, options, history);
        next.ongoing = true;
    } else {
        return;
    }
    *episode = next;
}

/* The line may be older than a step or a pause, so it is held to what the last points show. */
static double level_now(const struct running_episode *episode, const struct level_history *history)
{
    const struct point *points = scale_last(history->scales, LINE_MIN_POINTS);
    double leeway = episode->peak_bytes;
    double level = line_at(&episode->line, history->now_seconds);
    float lowest = points[0].bytes;
    float highest = points[0].top_bytes;

    for (size_t i = 1; i < LINE_MIN_POINTS; i++) {
        lowest = MIN(lowest, points[i].bytes);
        highest = MAX(highest, points[i].top_bytes);
    }
    return MAX(MIN(level, highest + leeway), lowest - leeway);
}

struct trend episode_trend(const struct running_episode *episode,
                           const struct level_history *history)
{
    const struct line *line = &episode->line;

    return (struct trend){
        .state = STATE_GROWING,
        .rate_bytes_per_second = line->bytes_per_second,
        .rate_low_bytes_per_second = MAX(line->bytes_per_second - line->margin_bytes_per_second, 0),
        .rate_high_bytes_per_second = line->bytes_per_second + line->margin_bytes_per_second,
        .since_seconds = episode->since_seconds,
        .peak_bytes = level_now(episode, history) + episode->peak_bytes,
    };
}
