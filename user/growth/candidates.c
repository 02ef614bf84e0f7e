#include "growth/candidates.h"

void climb_update(struct climb *climb, const struct detector_options *options, double bytes)
{
    double gain = bytes - climb->last_bytes;
    /* The smaller of two gains in a row, which leaves out steps, spikes and most noise. */
    double climbed = MAX(MIN(gain, climb->last_gain_bytes), 0);

    climbed = MIN(climbed, CLIMB_CAP * climb->mean_bytes + options->min_growth_bytes / CLIMB_CAP);
    climb->mean_bytes += (climbed - climb->mean_bytes) / CLIMB_WEIGHT;
    climb->last_gain_bytes = gain;
    climb->last_bytes = bytes;
}

static struct threshold threshold_for_scale(const struct detector_options *options,
                                            const struct level_history *history,
                                            const struct scale *scale, const struct climb *climb)
{
    /* Averaging leaves part of every swing in the level, but none in the floor or the top. */
    double edge = MAX(options->min_growth_bytes, CLIMB_MARGIN * climb->mean_bytes);
    double wander = MAX(scale_usual_fall_bytes(scale), SWING_MARGIN * scale->swing_bytes);

    for (const struct scale *finer = history->scales; finer < scale; finer++)
        wander = MAX(wander, FINER_MARGIN * finer->swing_bytes);
    return (struct threshold){.level_bytes = MAX(edge, wander), .edge_bytes = edge};
}

struct candidates candidates_at_scale(const struct detector_options *options,
                                      const struct level_history *history,
                                      const struct climb *climb, size_t index)
{
    const struct scale *scale = &history->scales[index];

    if (scale_size(scale) < LINE_MIN_POINTS)
        return (struct candidates){0};
    return (struct candidates){scale, threshold_for_scale(options, history, scale, climb),
                               SCALE_POINTS};
}

bool candidates_next(struct candidates *candidates, struct line *line)
{
    while (candidates->next_points >= LINE_MIN_POINTS) {
        size_t count = candidates->next_points;

        candidates->next_points -= WINDOW_STEP;
        if (count <= scale_size(candidates->scale) &&
            line_find(scale_last(candidates->scale, count), count, &candidates->threshold, line))
            return true;
    }
    return false;
}

bool candidate_from_stairs(const struct detector_options *options,
                           const struct level_history *history, struct stairs *stairs,
                           struct line *line)
{
    stairs_update(stairs, options, history->scales);
    return stairs_find(stairs, history->now_seconds, line) &&
           line_rise_bytes(line) >= options->min_growth_bytes;
}
