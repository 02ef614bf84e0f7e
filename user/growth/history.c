#include "growth/history.h"

#include <math.h>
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

static float deepest_fall(const struct point *points, size_t count)
{
    float highest = points[0].bytes;
    float fall = 0;

    for (size_t i = 1; i < count; i++) {
        highest = MAX(highest, points[i].bytes);
        fall = MAX(fall, highest - points[i].bytes);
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

/* The mean of two points, or of the middle two of four. On a ramp it lies on the ramp. */
static struct point middle(const struct point *points, size_t count)
{
    size_t lowest = 0;
    size_t highest = count - 1;
    struct point mean = {.top_bytes = points[0].top_bytes};

    for (size_t i = 0; i < count; i++) {
        lowest = points[i].bytes < points[lowest].bytes ? i : lowest;
        highest = points[i].bytes > points[highest].bytes ? i : highest;
        mean.top_bytes = MAX(mean.top_bytes, points[i].top_bytes);
    }
    for (size_t i = 0; i < count; i++) {
        if (count == 2 || (i != lowest && i != highest)) {
            mean.seconds += points[i].seconds / 2;
            mean.bytes += points[i].bytes / 2;
        }
    }
    return mean;
}

size_t scales_add(struct scale *scales, size_t count, struct point point)
{
    size_t changed = 1;

    append(scales, point);
    for (; changed < count && scales[changed - 1].added % 2 == 0; changed++) {
        const struct scale *finer = changed == 1 ? scales : &scales[changed - 2];
        size_t parts = changed == 1 ? 2 : 4;

        append(&scales[changed], middle(scale_last(finer, parts), parts));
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
        double drop = points[i - 1].top_bytes - points[i].bytes;

        if (drop <= 0 || points[i - 1].seconds < since_seconds)
            continue;
        rank(&peaks, drop + bytes_per_second * (points[i].seconds - points[i - 1].seconds));
        /* The same peak may reach into the next point, and must not count twice. */
        i += points[i].top_bytes - MIN(points[i].bytes, points[i - 1].bytes) > drop / 2;
    }
    return peaks.second;
}

/* Finds how many points of a scale lead from that time to now. Returns the scale, or NULL. */
static const struct scale *reach_back(const struct history *history, double seconds, size_t *count)
{
    for (size_t i = 0; i < history->count; i++) {
        const struct scale *scale = &history->scales[i];

        *count = scale_size(scale);
        if (*count == 0 || !(scale_last(scale, *count)->seconds <= seconds))
            continue;
        while (*count > 1 && scale_last(scale, *count - 1)->seconds <= seconds)
            --*count;
        return scale;
    }
    return NULL;
}

const struct point *history_at(const struct history *history, double seconds)
{
    size_t count;
    const struct scale *scale = reach_back(history, seconds, &count);

    return scale ? scale_last(scale, count) : NULL;
}

double history_fall_bytes(const struct history *history, double since_seconds)
{
    size_t count;
    const struct scale *scale = reach_back(history, since_seconds, &count);

    return scale ? deepest_fall(scale_last(scale, count), count) : 0;
}

double history_pace(const struct history *history, double seconds, double bytes_per_second,
                    double since_seconds)
{
    double from = MAX(history->now_seconds - 2 * seconds, since_seconds);
    size_t count;
    const struct scale *scale =
        reach_back(history, MIN(from, history->now_seconds - seconds), &count);

    if (!scale || scale_size(scale) < 4)
        return NAN;

    const struct point *oldest = scale_last(scale, scale_size(scale));
    const struct point *last = scale_last(scale, 1);
    const struct point *first = last - 3;
    double before = INFINITY;

    while (first > oldest && last->seconds - first->seconds < seconds)
        first--;
    /* In case `first` is on a spike, the points before it stand in, carried forward at the rate. */
    for (const struct point *point = oldest; point <= first + 1; point++) {
        double gain = bytes_per_second * MAX(first->seconds - point->seconds, 0);

        if (point >= first || point->seconds >= from)
            before = MIN(before, point->bytes + gain);
    }
    return (MAX(last[0].bytes, last[-1].bytes) - before) /
           (bytes_per_second * (last->seconds - first->seconds));
}
