#include "growth/history.h"

#include <string.h>

#include "base/macros.h"

struct two_largest {
    double first, second;
};

static void rank(struct two_largest *largest, double value)
{
    largest->second = MAX(largest->second, MIN(largest->first, value));
    largest->first = MAX(largest->first, value);
}

size_t scale_size(const struct scale *scale)
{
    return (size_t)MIN(scale->added, SCALE_POINTS);
}

const struct point *scale_last(const struct scale *scale, size_t count)
{
    return scale->points + SCALE_POINTS - count;
}

static float deepest_fall(const struct point *points, size_t count)
{
    float highest = points[0].floor_bytes;
    float fall = 0;

    for (size_t i = 1; i < count; i++) {
        highest = MAX(highest, points[i].floor_bytes);
        fall = MAX(fall, highest - points[i].floor_bytes);
    }
    return fall;
}

static void append(struct scale *scale, struct point point)
{
    memmove(scale->points, scale->points + 1, (SCALE_POINTS - 1) * sizeof(point));
    scale->points[SCALE_POINTS - 1] = point;
    if (++scale->added % SCALE_POINTS == 0)
        scale->fall_bytes[scale->added / SCALE_POINTS % SCALE_FALLS] =
            deepest_fall(scale->points, SCALE_POINTS);
}

/* The mean of the lower half of two or four points: it sheds spikes, and averages noise away. */
static struct point lower_half(const struct point *points, size_t count)
{
    const struct point *lowest = points;
    const struct point *next = NULL;
    float top = points[0].top_bytes;

    for (const struct point *point = points + 1; point < points + count; point++) {
        top = MAX(top, point->top_bytes);
        if (point->floor_bytes < lowest->floor_bytes) {
            next = lowest;
            lowest = point;
        } else if (!next || point->floor_bytes < next->floor_bytes) {
            next = point;
        }
    }
    if (count < 4 || !next)
        next = lowest;
    return (struct point){(lowest->seconds + next->seconds) / 2,
                          (lowest->floor_bytes + next->floor_bytes) / 2, top};
}

size_t history_add(struct scale *scales, size_t count, struct point point)
{
    size_t changed = 1;

    append(scales, point);
    for (; changed < count && scales[changed - 1].added % 2 == 0; changed++) {
        const struct scale *finer = changed == 1 ? scales : &scales[changed - 2];
        size_t parts = changed == 1 ? 2 : 4;

        append(&scales[changed], lower_half(scale_last(finer, parts), parts));
    }
    return changed;
}

double scale_usual_fall_bytes(const struct scale *scale)
{
    struct two_largest falls = {0};

    for (size_t i = 0; i < SCALE_FALLS; i++)
        rank(&falls, scale->fall_bytes[i]);
    return falls.second;
}

/* A peak is measured by the drop that follows it, so that growth itself is never taken for one. */
double scale_usual_peak_bytes(const struct scale *scale, double bytes_per_second,
                              double since_seconds)
{
    size_t count = scale_size(scale);
    const struct point *points = scale_last(scale, count);
    struct two_largest peaks = {0};

    for (size_t i = 1; i < count; i++) {
        double drop = points[i - 1].top_bytes - points[i].floor_bytes;

        if (drop <= 0 || points[i - 1].seconds < since_seconds)
            continue;
        rank(&peaks, drop + bytes_per_second * (points[i].seconds - points[i - 1].seconds) / 2);
        /* The same peak may reach into the next point, and must not count twice. */
        i += points[i].top_bytes - MIN(points[i].floor_bytes, points[i - 1].floor_bytes) > drop / 2;
    }
    return peaks.second;
}

const struct point *history_at(const struct scale *scales, size_t count, double seconds)
{
    for (const struct scale *scale = scales; scale < scales + count; scale++) {
        size_t size = scale_size(scale);
        const struct point *points = scale_last(scale, size);

        if (size == 0 || points[0].seconds > seconds)
            continue;
        while (size > 1 && points[size - 1].seconds > seconds)
            size--;
        return &points[size - 1];
    }
    return NULL;
}
