#include "growth/stairs.h"

#include <math.h>
#include <string.h>

static void step_up(struct stairs *stairs, struct tread tread)
{
    memmove(stairs->treads + 1, stairs->treads, (STAIR_TREADS - 1) * sizeof(tread));
    stairs->treads[0] = tread;
    stairs->count = MIN(stairs->count + 1, STAIR_TREADS);
}

/* Back to the tread below, after a spike; or else it was no staircase, and all is forgotten. */
static void step_down(struct stairs *stairs, struct tread tread, double min_step_bytes)
{
    struct tread *treads = stairs->treads;

    if (stairs->count > 1 && tread.low_bytes > treads[1].low_bytes - min_step_bytes) {
        if (tread.low_bytes > treads[1].high_bytes + min_step_bytes) {
            treads[0].low_bytes = treads[0].high_bytes = tread.low_bytes;
            return;
        }
        memmove(treads, treads + 1, (STAIR_TREADS - 1) * sizeof(tread));
        stairs->count--;
    } else {
        treads[0] = tread;
        stairs->count = 1;
    }
}

void stairs_update(struct stairs *stairs, const struct detector_options *options,
                   const struct scale *finest)
{
    if (scale_size(finest) < 2 * (size_t)HELD_POINTS)
        return;

    /* A tread is the lowest of a few points, so noise moves it by about half of the usual fall. */
    double min_step_bytes =
        MAX(MIN_STEP_SHARE * options->min_growth_bytes, scale_usual_fall_bytes(finest) / 2);
    const struct point *held = scale_last(finest, HELD_POINTS);
    float level = held[0].bytes;

    for (size_t i = 1; i < HELD_POINTS; i++)
        level = MIN(level, held[i].bytes);

    struct tread tread = {held[0].seconds, level, level};
    struct tread *top = stairs->treads;
    bool climbing = top->start_seconds > held[-HELD_POINTS].seconds;

    if (stairs->count == 0 || (level > top->high_bytes + min_step_bytes && !climbing)) {
        step_up(stairs, tread);
    } else if (level < top->low_bytes - min_step_bytes) {
        step_down(stairs, tread, min_step_bytes);
    } else {
        /* A step may take a few points to reach its tread. */
        top->low_bytes = climbing ? level : MIN(top->low_bytes, level);
        top->high_bytes = climbing ? level : MAX(top->high_bytes, level);
    }
}

bool stairs_find(const struct stairs *stairs, double now_seconds, struct line *line)
{
    const struct tread *treads = stairs->treads;
    double lowest = INFINITY, highest = 0, roughest = 0;
    double lengths[3];

    if (stairs->count < 4)
        return false;
    for (size_t i = 0; i < 3; i++) {
        double height = treads[i].low_bytes - treads[i + 1].low_bytes;

        lowest = MIN(lowest, height);
        highest = MAX(highest, height);
        roughest = MAX(roughest, treads[i + 1].high_bytes - treads[i + 1].low_bytes);
        lengths[i] = treads[i].start_seconds - treads[i + 1].start_seconds;
    }

    double period = (lengths[0] + lengths[1]) / 2;
    double shortest = MIN(lengths[0], lengths[1]);
    double height = (treads[0].low_bytes - treads[3].low_bytes) / 3.0;

    if (!(highest <= MAX_HEIGHT_RATIO * lowest && roughest <= MAX_ROUGHNESS * lowest &&
          MAX(lengths[0], lengths[1]) <= MAX_PERIOD_RATIO * shortest && lengths[2] >= period / 2 &&
          now_seconds - treads[0].start_seconds <= MAX_PERIOD_RATIO * period))
        return false;
    /* The line runs through the middle of each tread. */
    *line = (struct line){
        .end_seconds = treads[0].start_seconds,
        .end_bytes = (float)(treads[0].low_bytes - height / 2),
        .span_seconds = (float)(3 * period),
        .bytes_per_second = (float)(height / period),
        .margin_bytes_per_second =
            (float)(STAIR_RATE_MARGIN * highest / shortest - height / period),
        .noise_bytes = (float)(height / sqrt(12)),
        .is_stairs = true,
    };
    return true;
}

/* The last two steps in a scale's floor, newest first. A step may take two points, but no more. */
struct last_steps {
    double seconds[2];
    double bytes[2];
    double fall_bytes; /* The deepest from one point to the next, anywhere in the scale */
};

static struct last_steps last_steps_in(const struct scale *scale, double min_step_bytes)
{
    size_t count = scale_size(scale);
    const struct point *points = scale_last(scale, count);
    struct last_steps steps = {0};
    size_t rising = 0;

    for (size_t i = 1; i < count; i++) {
        double gain = points[i].floor_bytes - points[i - 1].floor_bytes;

        steps.fall_bytes = MAX(steps.fall_bytes, -gain);
        rising = gain >= min_step_bytes ? rising + 1 : 0;
        if (rising == 1) {
            steps.seconds[1] = steps.seconds[0];
            steps.bytes[1] = steps.bytes[0];
            steps.seconds[0] = points[i].seconds;
            steps.bytes[0] = gain;
        } else if (rising > 1) {
            steps.bytes[0] = rising == 2 ? steps.bytes[0] + gain : 0;
        }
    }
    return steps;
}

/* The treads are no help here: they are known only once they have held for a few points. */
bool stairs_may_be_starting(const struct detector_options *options,
                            const struct level_history *history)
{
    for (size_t i = 0; i < UNSETTLED_SCALES && i < history->count; i++) {
        const struct scale *scale = &history->scales[i];
        struct last_steps steps = last_steps_in(scale, MIN_STEP_SHARE * options->min_growth_bytes);
        double lower = MIN(steps.bytes[0], steps.bytes[1]);
        double higher = MAX(steps.bytes[0], steps.bytes[1]);

        if (lower + higher < options->min_growth_bytes || higher > MAX_HEIGHT_RATIO * lower ||
            MAX(steps.fall_bytes, scale_usual_fall_bytes(scale)) > MAX_ROUGHNESS * lower)
            continue;

        const struct point *last = scale_last(scale, 2);
        /* The steps' times are known to a point only. */
        double period = steps.seconds[0] - steps.seconds[1] + last[1].seconds - last[0].seconds;

        if (history->now_seconds - steps.seconds[0] <= MAX_PERIOD_RATIO * period)
            return true;
    }
    return false;
}
