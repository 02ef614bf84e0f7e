#include "growth/layout_4.h"

#include <string.h>

#include "growth/detector_state.h"

#define MAX_SCALES_4 19

struct point_4 {
    double seconds;
    float bytes, top_bytes;
};

struct scale_4 {
    uint64_t added;
    struct point_4 points[SCALE_POINTS];
    float swing_bytes, fall_bytes[SCALE_FALLS];
};

struct line_4 {
    double end_seconds;
    float end_bytes, span_seconds, bytes_per_second, margin_bytes_per_second, noise_bytes;
};

struct episode_4 {
    uint64_t ongoing;
    struct line_4 line;
    double since_seconds, shortest_seconds, stall_seconds, pause_seconds, peak_bytes;
    double ended_seconds, ended_bytes;
};

/* `scale_count` scales follow it. */
struct detector_4 {
    uint32_t layout, scale_count;
    struct detector_options options;
    struct trend trend;
    double origin_seconds, origin_bytes, now_seconds;
    struct climb climb;
    struct point_4 open;
    double close_seconds;
    struct stairs stairs;
    struct sawtooth sawtooth;
    struct episode_4 episode;
    struct line_4 lines[1 + MAX_SCALES_4];
};

/* A point had no floor of its own, so its level stands in. */
static struct point point_from(const struct point_4 *old)
{
    return (struct point){old->seconds, old->bytes, old->bytes, old->top_bytes};
}

static struct line line_from(const struct line_4 *old, bool is_stairs)
{
    return (struct line){old->end_seconds,
                         old->end_bytes,
                         old->span_seconds,
                         old->bytes_per_second,
                         old->margin_bytes_per_second,
                         old->noise_bytes,
                         is_stairs};
}

static void restore_scale(struct scale *scale, const char *bytes)
{
    struct scale_4 old;

    memcpy(&old, bytes, sizeof(old));
    scale->added = old.added;
    for (size_t i = 0; i < SCALE_POINTS; i++)
        scale->points[i] = point_from(&old.points[i]);
    scale->swing_bytes = old.swing_bytes;
    memcpy(scale->fall_bytes, old.fall_bytes, sizeof(old.fall_bytes));
}

static struct running_episode episode_from(const struct episode_4 *old)
{
    return (struct running_episode){old->ongoing,       line_from(&old->line, false),
                                    old->since_seconds, old->shortest_seconds,
                                    old->stall_seconds, old->peak_bytes,
                                    old->ended_seconds, old->ended_bytes};
}

bool layout_4_restore(struct detector *detector, const void *state, size_t size)
{
    struct detector_4 old;

    if (size < sizeof(old))
        return false;
    memcpy(&old, state, sizeof(old));
    if (old.layout != 4 || old.scale_count < detector->scale_count ||
        old.scale_count > MAX_SCALES_4 ||
        size != sizeof(old) + old.scale_count * sizeof(struct scale_4) ||
        !detector_can_take(detector, &old.options, &old.trend))
        return false;
    detector->trend = old.trend;
    detector->origin_seconds = old.origin_seconds;
    detector->origin_bytes = old.origin_bytes;
    detector->now_seconds = old.now_seconds;
    detector->climb = old.climb;
    detector->open = point_from(&old.open);
    detector->close_seconds = old.close_seconds;
    detector->rising_scales = 0;
    detector->stairs = old.stairs;
    detector->sawtooth = old.sawtooth;
    detector->episode = episode_from(&old.episode);
    for (size_t i = 0; i < detector->scale_count; i++) {
        restore_scale(&detector->scales[i],
                      (const char *)state + sizeof(old) + i * sizeof(struct scale_4));
        detector->lines[i] = line_from(&old.lines[i], false);
    }
    detector->lines[detector->scale_count] = line_from(&old.lines[old.scale_count], true);
    return true;
}
