#include "growth/bar.h"

#include "base/macros.h"
#include "growth/lookalike.h"

#define FALL_MARGIN  2  /* A rise, over the usual fall at its scale */
#define CLIMB_MARGIN 4  /* Over a sawtooth's climb in one sample */
#define CLIMB_WEIGHT 64 /* The samples that the climb is averaged over */

/* Averaging leaves a slow residue of what swings at a finer scale; a rise must be beyond that. */
#define FINER_MARGIN 3
/* A window may hold only the upswing of what swings at its own scale, or at the next few. */
#define NEAR_MARGIN 10
#define NEAR_SCALES 3
/* Noise swings less at coarser scales. What swings this much more than the finest is a cycle. */
#define CYCLE_SWING        2
#define FINER_CYCLE_MARGIN 6
#define NEAR_CYCLE_MARGIN  20

/*
 * Short windows are many, and what they pass over a longer one will soon catch, so they are asked
 * for more. Long ones are few, and real jobs wander at that scale. The lengths are in warm-ups.
 */
#define MAX_DOUBT     1.3
#define DOUBT_ENDS_AT 32
#define NEAR_ENDS_AT  16

void climb_update(struct climb *climb, const struct detector_options *options, double bytes)
{
    double gain = bytes - climb->last_bytes;
    /* The smaller of two gains in a row, which leaves out steps, spikes and most noise. */
    double climbed = MAX(MIN(gain, climb->last_gain_bytes), 0);

    /* Capped, so that a start-up's few huge gains do not linger. */
    climbed = MIN(climbed, 8 * climb->mean_bytes + options->min_growth_bytes / 8);
    climb->mean_bytes += (climbed - climb->mean_bytes) / CLIMB_WEIGHT;
    climb->last_gain_bytes = gain;
    climb->last_bytes = bytes;
}

struct bar bar_for_scale(const struct detector_options *options, const struct past *past,
                         const struct climb *climb, size_t index)
{
    const struct scale *scale = &past->scales[index];
    double seconds = past->now_seconds - scale_last(scale, scale_size(scale))->seconds;
    double warm_ups = seconds / warm_up_seconds(options);
    double nearness = MAX(1 - warm_ups / NEAR_ENDS_AT, 0);
    double lone_rise = 0;
    double fall = scale_usual_fall_bytes(scale);
    double rise = MAX(FALL_MARGIN * fall, CLIMB_MARGIN * climb->mean_bytes);

    for (size_t i = 0; i < past->count && i <= index + NEAR_SCALES; i++) {
        double swing = past->scales[i].swing_bytes;
        bool is_cycle = swing > CYCLE_SWING * past->scales->swing_bytes;

        if (i >= index)
            rise = MAX(rise, (is_cycle ? NEAR_CYCLE_MARGIN : NEAR_MARGIN) * nearness * swing);
        else if (is_cycle)
            lone_rise = MAX(lone_rise, FINER_CYCLE_MARGIN * swing);
        else
            rise = MAX(rise, FINER_MARGIN * swing);
    }
    return (struct bar){
        .rise_bytes = MAX(rise, options->min_growth_bytes),
        .lone_rise_bytes = lone_rise,
        .doubt = MAX_DOUBT - (MAX_DOUBT - 1) * MIN(warm_ups / DOUBT_ENDS_AT, 1),
    };
}
