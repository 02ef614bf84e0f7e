#include "growth/episode.h"

#include <math.h>

#include "base/macros.h"
#include "growth/lookalike.h"

#define STALL_PACE    0.25 /* Growth has stopped when it gains less than this part of its rate */
#define STALL_NOISES  8    /* Over the time that it needs to rise by this many times its noise */
#define STALL_SHARE   0.1  /* Or over this part of its age */
#define PEAK_WARM_UPS 20   /* Peaks are remembered for this many, or since the growth began */
#define PEAK_POINTS   8    /* They change slowly, so they are measured once in this many points */

static double relative_margin(const struct line *line)
{
    return line->margin_bytes_per_second / line->bytes_per_second;
}

/* Takes the most precise of the lines, or of equals the finest. False if there is none. */
static bool estimate(struct episode *episode, const struct line *lines, size_t count)
{
    const struct line *best = NULL;
    double shortest = INFINITY;
    double stall = 0;

    for (const struct line *line = lines; line < lines + count; line++) {
        if (!(line->bytes_per_second > 0))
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
    return true;
}

static double allowed_pause_seconds(const struct episode *episode,
                                    const struct detector_options *options,
                                    const struct history *history)
{
    double age = history->now_seconds - episode->since_seconds;

    return MAX(MAX(episode->stall_seconds, episode->pause_seconds),
               MAX(STALL_SHARE * age, options->min_span_seconds));
}

static bool has_stalled(const struct episode *episode, const struct detector_options *options,
                        const struct history *history)
{
    return history_pace(history, allowed_pause_seconds(episode, options, history),
                        episode->line.bytes_per_second, episode->since_seconds) < STALL_PACE;
}

static bool may_begin(struct episode *episode, const struct detector_options *options,
                      const struct history *history)
{
    bool resumes =
        episode->ended_seconds > 0 && line_start_seconds(&episode->line) < episode->ended_seconds;

    if (!resumes)
        episode->pause_seconds = 0;
    else if (scale_last(history->scales, 1)->bytes <
             episode->ended_bytes + options->min_growth_bytes)
        return false;
    episode->since_seconds = line_onset_seconds(&episode->line, history);
    return history->now_seconds - episode->since_seconds >= options->min_span_seconds &&
           !has_stalled(episode, options, history);
}

static double usual_peak_bytes(const struct episode *episode,
                               const struct detector_options *options,
                               const struct history *history)
{
    double since = MIN(episode->since_seconds,
                       history->now_seconds - PEAK_WARM_UPS * warm_up_seconds(options));
    double reach = history->now_seconds - 0.8 * episode->line.span_seconds;
    double peak = 0;

    for (const struct scale *scale = history->scales; scale < history->scales + history->count;
         scale++) {
        /* A finer scale than the line's would measure from its troughs, not from the line. */
        if (scale_size(scale) >= 4 && scale_last(scale, scale_size(scale))->seconds <= reach)
            peak = fmax(peak, scale_usual_peak_bytes(scale, episode->line.bytes_per_second, since));
    }
    return peak;
}

void episode_update(struct episode *episode, const struct detector_options *options,
                    const struct history *history, const struct line *lines, size_t line_count)
{
    struct episode next = *episode;
    bool seen = estimate(&next, lines, line_count);

    if (episode->ongoing && has_stalled(&next, options, history)) {
        next.ongoing = false;
        /* Should it resume, this was one of its pauses, and the next may be as long again. */
        next.pause_seconds = 2 * allowed_pause_seconds(&next, options, history);
        next.ended_seconds = history->now_seconds;
        next.ended_bytes = scale_last(history->scales, 1)->bytes;
    } else if (episode->ongoing || (seen && may_begin(&next, options, history))) {
        if (!episode->ongoing || history->scales->added % PEAK_POINTS == 0)
            next.peak_bytes = usual_peak_bytes(&next, options, history);
        next.ongoing = true;
    } else {
        return;
    }
    *episode = next;
}

/* The line may be older than a step or a pause, so it is held to what the last points show. */
static double level_now(const struct episode *episode, const struct history *history)
{
    const struct point *points = scale_last(history->scales, LINE_MIN_POINTS);
    double leeway = 2 * episode->line.noise_bytes + episode->peak_bytes;
    double level = line_at(&episode->line, history->now_seconds);
    float lowest = points[0].bytes;
    float highest = points[0].top_bytes;

    for (size_t i = 1; i < LINE_MIN_POINTS; i++) {
        lowest = MIN(lowest, points[i].bytes);
        highest = MAX(highest, points[i].top_bytes);
    }
    return MAX(MIN(level, highest + leeway), lowest - leeway);
}

struct trend episode_trend(const struct episode *episode, const struct history *history)
{
    const struct line *line = &episode->line;
    double level = level_now(episode, history);

    return (struct trend){
        .state = STATE_GROWING,
        .rate_bytes_per_second = line->bytes_per_second,
        .rate_low_bytes_per_second = MAX(line->bytes_per_second - line->margin_bytes_per_second, 0),
        .rate_high_bytes_per_second = line->bytes_per_second + line->margin_bytes_per_second,
        .since_seconds = episode->since_seconds,
        .floor_bytes = level,
        .peak_bytes = level + episode->peak_bytes,
    };
}
