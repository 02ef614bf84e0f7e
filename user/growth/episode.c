#include "growth/episode.h"

#include <math.h>

#include "base/macros.h"
#include "growth/lookalike.h"

#define STALL_PACE    0.25 /* Growth has stopped when it gains less than this part of its rate */
#define HEALTHY_PACE  0.9  /* And is going well when it gains this part */
#define STALL_NOISES  8    /* Over the time that it needs to rise by this many times its noise */
#define STALL_SHARE   0.1  /* Or over this part of its age */
#define PEAK_WARM_UPS 20   /* Peaks are remembered for this many, or since the growth began */
#define SLOW_POINTS   8    /* What changes slowly is measured once in this many points */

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
        if (!best || relative_margin(line) < 0.99 * relative_margin(best))
            best = line;
        shortest = MIN(shortest, line->span_seconds);
        stall = MAX(stall, STALL_NOISES * line->noise_bytes / line->bytes_per_second);
    }
    if (!best)
        return false;
    episode->line = *best;
    episode->stall_seconds = MAX(stall, shortest / 4);
    episode->shortest_seconds = shortest;
    return true;
}

/* Growth near the noise passes the tests only now and then, and tends to when it looks steep. */
static void refine(struct running_episode *episode, const struct past *past)
{
    struct line line;

    if (past->scales->added % SLOW_POINTS == 0 &&
        line_fit_since(past, episode->since_seconds, &line) &&
        line.margin_bytes_per_second < episode->line.margin_bytes_per_second)
        episode->line = line;
}

static double allowed_pause_seconds(const struct running_episode *episode,
                                    const struct detector_options *options, const struct past *past)
{
    double age = past->now_seconds - episode->since_seconds;

    return MAX(MAX(episode->stall_seconds, episode->pause_seconds),
               MAX(STALL_SHARE * age, options->min_span_seconds));
}

static double pace(const struct running_episode *episode, const struct past *past, double seconds)
{
    return past_pace(past, seconds, episode->line.bytes_per_second, episode->since_seconds);
}

/* A line that fits within the pause shows growth now, whatever came before it. */
static bool has_stalled(const struct running_episode *episode,
                        const struct detector_options *options, const struct past *past)
{
    double seconds = allowed_pause_seconds(episode, options, past);

    return episode->shortest_seconds > seconds && pace(episode, past, seconds) < STALL_PACE;
}

static bool may_begin(struct running_episode *episode, const struct detector_options *options,
                      const struct past *past)
{
    bool resumes =
        episode->ended_seconds > 0 && line_start_seconds(&episode->line) < episode->ended_seconds;

    if (!resumes)
        episode->pause_seconds = 0;
    else if (scale_last(past->scales, 1)->bytes < episode->ended_bytes + options->min_growth_bytes)
        return false;
    episode->since_seconds = line_onset_seconds(&episode->line, past);
    return past->now_seconds - episode->since_seconds >= options->min_span_seconds &&
           !has_stalled(episode, options, past);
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
                               const struct detector_options *options, const struct past *past)
{
    double since =
        MIN(episode->since_seconds, past->now_seconds - PEAK_WARM_UPS * warm_up_seconds(options));
    double peak = 0;

    for (size_t i = 0; i < past->count; i++)
        peak = fmax(peak, usual_peak_at(&past->scales[i], &episode->line, since));
    return peak;
}

void episode_update(struct running_episode *episode, const struct detector_options *options,
                    const struct past *past, const struct line *lines, size_t line_count)
{
    struct running_episode next = *episode;
    bool seen = estimate(&next, lines, line_count);

    /* The bend where growth stops looks like noise to a long line, and must not buy it time. */
    if (episode->ongoing && next.stall_seconds > episode->stall_seconds &&
        pace(&next, past, allowed_pause_seconds(episode, options, past)) < HEALTHY_PACE)
        next.stall_seconds = episode->stall_seconds;
    if (episode->ongoing && !seen)
        refine(&next, past);
    if (episode->ongoing && has_stalled(&next, options, past)) {
        next.ongoing = false;
        /* Should it resume, this was one of its pauses, and the next may be as long again. */
        next.pause_seconds = 2 * allowed_pause_seconds(&next, options, past);
        next.ended_seconds = past->now_seconds;
        next.ended_bytes = scale_last(past->scales, 1)->bytes;
    } else if (episode->ongoing || (seen && may_begin(&next, options, past))) {
        if (!episode->ongoing || past->scales->added % SLOW_POINTS == 0)
            next.peak_bytes = usual_peak_bytes(&next, options, past);
        next.ongoing = true;
    } else {
        return;
    }
    *episode = next;
}

/* The line may be older than a step or a pause, so it is held to what the last points show. */
static double level_now(const struct running_episode *episode, const struct past *past)
{
    const struct point *points = scale_last(past->scales, LINE_MIN_POINTS);
    double leeway = 2 * episode->line.noise_bytes + episode->peak_bytes;
    double level = line_at(&episode->line, past->now_seconds);
    float lowest = points[0].bytes;
    float highest = points[0].top_bytes;

    for (size_t i = 1; i < LINE_MIN_POINTS; i++) {
        lowest = MIN(lowest, points[i].bytes);
        highest = MAX(highest, points[i].top_bytes);
    }
    return MAX(MIN(level, highest + leeway), lowest - leeway);
}

struct trend episode_trend(const struct running_episode *episode, const struct past *past)
{
    const struct line *line = &episode->line;

    return (struct trend){
        .state = STATE_GROWING,
        .rate_bytes_per_second = line->bytes_per_second,
        .rate_low_bytes_per_second = MAX(line->bytes_per_second - line->margin_bytes_per_second, 0),
        .rate_high_bytes_per_second = line->bytes_per_second + line->margin_bytes_per_second,
        .since_seconds = episode->since_seconds,
        .peak_bytes = level_now(episode, past) + episode->peak_bytes,
    };
}
