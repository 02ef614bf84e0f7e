#include "explain/rank/survival.h"

#include <math.h>
#include <stdbool.h>
#include <stdlib.h>

#include "base/macros.h"

#define MAX_ITEMS          (1 << 22)
#define CLASSES_PER_OCTAVE 8
#define SIZE_CLASSES       (64 * CLASSES_PER_OCTAVE + 1)
#define MAX_CLASS_DISTANCE 4   /* Sizes within a factor of 1.4 can stand in for each other */
#define MIN_NET_SHARE      0.3 /* Less than this is the noise in a cache's turnover */
#define MAX_SLICE_RATIO    3.0

void survival_add(struct survival *survival, const struct survivor *survivor)
{
    if (survivor->bytes <= 0 || survivor->last_seconds < 0 ||
        survivor->first_seconds > survival->window_seconds)
        return;
    ARRAY_ADD(&survival->survivors, MAX_ITEMS, *survivor);
}

void survival_add_freed(struct survival *survival, uint64_t size, double count)
{
    ARRAY_ADD(&survival->freed, MAX_ITEMS, (struct older_blocks){size, count});
}

static int size_class(uint64_t size)
{
    return (int)lround(CLASSES_PER_OCTAVE * log2((double)MAX(size, 1)));
}

/* Older blocks cancel survivors of the nearest size, and all of those alike. */
static void subtract_freed(struct survival *survival)
{
    double gross[SIZE_CLASSES] = {0}, net[SIZE_CLASSES] = {0}, freed[SIZE_CLASSES] = {0};

    ARRAY_EACH(survivor, &survival->survivors)
        net[size_class(survivor->size)] = gross[size_class(survivor->size)] +=
            (double)survivor->size;
    ARRAY_EACH(older, &survival->freed)
        freed[size_class(older->size)] += (double)older->size * older->count;
    for (int step = 0; step <= 2 * MAX_CLASS_DISTANCE; step++) {
        int shift = step % 2 ? (step + 1) / 2 : -step / 2;

        for (int i = MAX(0, -shift); i < MIN(SIZE_CLASSES, SIZE_CLASSES - shift); i++) {
            double cancelled = MIN(net[i], MAX(freed[i + shift], 0));

            net[i] -= cancelled;
            freed[i + shift] -= cancelled;
        }
    }
    ARRAY_EACH(survivor, &survival->survivors) {
        int i = size_class(survivor->size);

        survivor->staying_bytes = survivor->bytes * (gross[i] > 0 ? net[i] / gross[i] : 1);
    }
}

static int slice_of(const struct survival *survival, double seconds)
{
    double slice = SURVIVAL_SLICES * seconds / survival->window_seconds;

    return (int)MIN(MAX(slice, 0), SURVIVAL_SLICES - 1);
}

DEFINE_ORDER(compare_falling, double, ORDER(*b, *a))

/* The share of one place's net bytes that counts: none, all, or all but a spike. */
static double counted_share(const struct survival *survival, const struct survivor *survivors,
                            size_t count)
{
    double slices[SURVIVAL_SLICES] = {0}, gross = 0, net = 0;

    for (size_t i = 0; i < count; i++) {
        int first = slice_of(survival, survivors[i].first_seconds);
        int last = MAX(slice_of(survival, survivors[i].last_seconds), first);

        for (int slice = first; slice <= last; slice++)
            slices[slice] += survivors[i].staying_bytes / (last - first + 1);
        gross += survivors[i].bytes;
        net += survivors[i].staying_bytes;
    }

    double late = slices[SURVIVAL_SLICES - 2] + slices[SURVIVAL_SLICES - 1];

    qsort(slices, SURVIVAL_SLICES, sizeof(*slices), compare_falling);

    double steady = net - MAX(slices[0] - MAX_SLICE_RATIO * slices[1], 0);
    bool stays = slices[survival->min_slices - 1] > 0 && net >= MIN_NET_SHARE * gross &&
                 late >= survival->min_late_share * steady &&
                 steady >= survival->min_bytes_per_second * survival->window_seconds;
    bool refuted = survival->max_bytes_per_second > 0 &&
                   steady > survival->max_bytes_per_second * survival->window_seconds;

    return stays && !refuted ? steady / net : 0;
}

DEFINE_ORDER(compare_places, struct survivor, ORDER((uintptr_t)a->place, (uintptr_t)b->place))

void survival_judge(struct survival *survival)
{
    struct survivor *survivors = survival->survivors.items;
    size_t count = survival->window_seconds > 0 ? survival->survivors.count : 0;

    if (!count)
        return;
    subtract_freed(survival);
    ARRAY_SORT(&survival->survivors, compare_places);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && survivors[end].place == survivors[first].place)
            end++;

        double share = counted_share(survival, survivors + first, end - first);

        for (size_t i = first; i < end; i++)
            survivors[i].staying_bytes *= share;
    }
}

void survival_release(struct survival *survival)
{
    free(survival->survivors.items);
    free(survival->freed.items);
}

double survival_rate(const struct survival *survival)
{
    double bytes = 0;

    ARRAY_EACH(survivor, &survival->survivors)
        bytes += survivor->staying_bytes;
    return bytes > 0 ? bytes / survival->window_seconds : 0;
}
