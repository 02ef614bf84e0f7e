#include "explain/capture/slope.h"

#include <math.h>
#include <stdlib.h>

#define MAX_POINTS 48
#define MIN_POINTS 6

#define MAX_JUMPS      8
#define MIN_RISE_BYTES (1.0 * MIB)
#define JUMP_SECONDS   1.0 /* Readings that are closer than this belong to one jump */

DEFINE_ORDER(compare_numbers, double, ORDER(*a, *b))

struct slope slope_of(const struct level *levels, size_t count)
{
    size_t points = MIN(count, MAX_POINTS), pairs = 0;
    double slopes[MAX_POINTS * MAX_POINTS / 2];
    struct level floors[MAX_POINTS];

    if (points < MIN_POINTS)
        return (struct slope){NAN, NAN, NAN};
    for (size_t i = 0; i < points; i++) {
        floors[i] = levels[i * count / points];
        for (size_t j = i * count / points; j < (i + 1) * count / points; j++)
            if (levels[j].bytes < floors[i].bytes)
                floors[i] = levels[j];
    }
    for (size_t i = 0; i < points; i++)
        for (size_t j = i + points / 3; j < points; j++)
            slopes[pairs++] = (floors[j].bytes - floors[i].bytes) /
                              MAX(floors[j].seconds - floors[i].seconds, 1e-3);
    qsort(slopes, pairs, sizeof(*slopes), compare_numbers);
    return (struct slope){slopes[pairs / 4], slopes[pairs / 2], slopes[pairs * 3 / 4]};
}

double slope_in_both_halves(const struct level *levels, size_t count)
{
    if (!count)
        return 0;

    struct slope first = slope_of(levels, count / 2);
    struct slope second = slope_of(levels + count / 2, count - count / 2);

    return slope_is_clear(first) && slope_is_clear(second) ? MIN(first.middle, second.middle) : 0;
}

double slope_step_seconds(const struct level *levels, size_t count)
{
    double rise = count ? levels[count - 1].bytes - levels[0].bytes : 0, jumped = 0;
    double first = 0, last = 0;
    int jumps = 0;

    for (size_t i = 1; i < count && rise >= MIN_RISE_BYTES; i++) {
        double change = levels[i].bytes - levels[i - 1].bytes;

        if (change < rise / MAX_JUMPS / 2)
            continue;
        jumped += change;
        if (!jumps || levels[i].seconds - last > JUMP_SECONDS) {
            last = levels[i].seconds;
            first = jumps++ ? first : last;
        }
    }
    /* Jumps that come to much more than the rise are those of temporaries. */
    if (jumps < 2 || jumps > MAX_JUMPS || jumped < 0.75 * rise || jumped > 2 * rise)
        return 0;
    return (last - first) / (jumps - 1);
}
