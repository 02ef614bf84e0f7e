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
                                            const struct climb *climb, size_t index)
{
    const struct scale *scale = &history->scales[index];
    double seconds = history->now_seconds - scale_last(scale, scale_size(scale))->seconds;
    double warm_ups = seconds / warm_up_seconds(options);
    double nearness = MAX(1 - warm_ups / NEAR_ENDS_AT, 0);
    double lone_rise = 0;
    double fall = scale_usual_fall_bytes(scale);
    double rise = MAX(FALL_MARGIN * fall, CLIMB_MARGIN * climb->mean_bytes);

    for (size_t i = 0; i < history->count && i <= index + NEAR_SCALES; i++) {
        double swing = history->scales[i].swing_bytes;
        bool is_cycle = swing > CYCLE_SWING * history->scales->swing_bytes;

        if (i >= index)
            rise = MAX(rise, (is_cycle ? NEAR_CYCLE_MARGIN : NEAR_MARGIN) * nearness * swing);
        else if (is_cycle)
            lone_rise = MAX(lone_rise, FINER_CYCLE_MARGIN * swing);
        else
            rise = MAX(rise, FINER_MARGIN * swing);
    }
    return (struct threshold){
        .rise_bytes = MAX(rise, options->min_growth_bytes),
        .lone_rise_bytes = lone_rise,
        .strictness = MAX_STRICTNESS - (MAX_STRICTNESS - 1) * MIN(warm_ups / STRICTNESS_ENDS_AT, 1),
    };
}

struct candidates candidates_at_scale(const struct detector_options *options,
                                      const struct level_history *history,
                                      const struct climb *climb, size_t index)
{
    const struct scale *scale = &history->scales[index];

    if (scale_size(scale) < LINE_MIN_POINTS)
        return (struct candidates){0};
    return (struct candidates){scale, threshold_for_scale(options, history, climb, index),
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
    double fall = scale_usual_fall_bytes(history->scales);

    stairs_update(stairs, history->scales, MAX(MIN_STEP_SHARE * options->min_growth_bytes, fall));
    return stairs_find(stairs, history->now_seconds, line) &&
           line_rise_bytes(line) >= MAX(options->min_growth_bytes, STAIR_MARGIN * fall);
}
