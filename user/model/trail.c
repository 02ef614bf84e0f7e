#include "model/trail.h"

#include <string.h>

static void append(struct trail *trail, double seconds, double bytes)
{
    trail->seconds[trail->count] = seconds;
    trail->bytes[trail->count++] = bytes;
}

void trail_add_thinning(struct trail *trail, double seconds, double bytes)
{
    if (trail->count && trail->passed_over) {
        trail->count--; /* The last point only stood in until a later one came */
    } else if (trail->count == TRAIL_POINTS) {
        trail->count /= 2;
        trail->halvings += trail->halvings < 31;
        for (uint32_t i = 0; i < trail->count; i++) {
            trail->seconds[i] = trail->seconds[2 * i + 1];
            trail->bytes[i] = trail->bytes[2 * i + 1];
        }
    }
    trail->passed_over = (trail->passed_over + 1) % (1U << trail->halvings);
    append(trail, seconds, bytes);
}

void trail_add_sliding(struct trail *trail, double seconds, double bytes)
{
    if (trail->count == TRAIL_POINTS) {
        trail->count--;
        memmove(trail->seconds, trail->seconds + 1, trail->count * sizeof(double));
        memmove(trail->bytes, trail->bytes + 1, trail->count * sizeof(double));
    }
    append(trail, seconds, bytes);
}
