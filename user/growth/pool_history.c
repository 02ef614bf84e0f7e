#include "growth/pool_history.h"

#include "base/array.h"

#define MIN_SAMPLES      6
#define MIN_ENLARGEMENTS 3
#define FLOORS           6
#define STANDARD_ERRORS  3

static void add(struct sample_buffer *samples, double seconds, double bytes, bool keeps_all)
{
    if (keeps_all) {
        sample_buffer_add_thinning(samples, seconds, bytes);
        return;
    }
    samples->halvings = samples->passed_over = 0;
    sample_buffer_add_sliding(samples, seconds, bytes);
}

void pool_history_add(struct pool_history *history, double seconds, struct pool_totals totals,
                      bool keeps_all)
{
    if (isnan(totals.allocated_bytes))
        return;
    add(&history->allocated, seconds, totals.allocated_bytes, keeps_all);
    add(&history->reserved, seconds, totals.reserved_bytes, keeps_all);
}

/* By least squares. */
static double fit(const struct sample_buffer *samples, double since_seconds, double *error)
{
    size_t first = FIRST_WHERE(at, samples->seconds, samples->count, *at >= since_seconds);
    double count = (double)(samples->count - first), seconds = 0, bytes = 0;
    double xx = 0, xy = 0, yy = 0;

    if (count < MIN_SAMPLES)
        return *error = NAN;
    for (size_t i = first; i < samples->count; i++) {
        seconds += samples->seconds[i] / count;
        bytes += samples->bytes[i] / count;
    }
    for (size_t i = first; i < samples->count; i++) {
        double x = samples->seconds[i] - seconds, y = samples->bytes[i] - bytes;

        xx += x * x;
        xy += x * y;
        yy += y * y;
    }
    *error = STANDARD_ERRORS * sqrt(fmax(yy - xy * xy / xx, 0) / (count - 2) / xx);
    return xy / xx;
}

struct pool_rates pool_history_rates(const struct pool_history *history, double since_seconds)
{
    const struct sample_buffer *reserved = &history->reserved;
    struct pool_rates rates = {0};
    double largest = NAN;

    for (size_t i = 0; i < reserved->count; i++) {
        if (reserved->seconds[i] < since_seconds)
            continue;
        rates.enlargements += reserved->bytes[i] > largest;
        largest = fmax(largest, reserved->bytes[i]);
    }
    rates.allocated = fit(&history->allocated, since_seconds, &rates.allocated_error);
    rates.reserved = fit(reserved, since_seconds, &rates.reserved_error);
    return rates;
}

struct pool_rates pool_history_floor_rates(const struct pool_history *history)
{
    const struct sample_buffer *samples = &history->allocated;
    struct pool_rates rates = pool_history_rates(history, 0);
    double floors[FLOORS], low = INFINITY, high = -INFINITY, fall = 0;

    if (samples->count < FLOORS)
        return rates;

    double part_seconds = (samples->seconds[samples->count - 1] - samples->seconds[0]) / FLOORS;

    for (size_t part = 0; part < FLOORS; part++) {
        floors[part] = INFINITY;
        for (size_t i = part * samples->count / FLOORS; i < (part + 1) * samples->count / FLOORS;
             i++)
            floors[part] = fmin(floors[part], samples->bytes[i]);
        if (part)
            fall = fmax(fall, floors[part - 1] - floors[part]);
    }
    for (size_t part = 2; part < FLOORS; part++) {
        double rate = (floors[part] - floors[part - 2]) / (2 * part_seconds);

        low = fmin(low, rate);
        high = fmax(high, rate);
    }
    rates.allocated = (floors[FLOORS - 1] - floors[0]) / ((FLOORS - 1) * part_seconds);
    rates.allocated_error = fmax(high - low, fall / part_seconds);
    return rates;
}

bool pool_is_fragmenting(struct pool_rates rates)
{
    return rates.enlargements >= MIN_ENLARGEMENTS && rates.reserved > rates.reserved_error &&
           rates.allocated + rates.allocated_error < rates.reserved / 2;
}
