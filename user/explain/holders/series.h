/* Whether a quantity that was read once in each look shows growth that goes on. Pure. */
#pragma once

#include <stdbool.h>

#define HEAP_LOOKS      7
#define LAST_LOOK       (HEAP_LOOKS - 1)
#define DISCOVERY_LOOKS 3 /* A job that has just begun makes its variables during these */

enum growth {
    GROWTH_NONE,
    GROWTH_DOUBTFUL, /* It could be chance, unless the process's memory rose with it */
    GROWTH_STEADY,
};

/* Negative where it is unknown. */
struct series {
    double at[HEAP_LOOKS];
};

struct series series_unknown(void);

/* Over the looks up to `look`. Before the last one, doubtful means that it may yet be steady. */
enum growth series_growth(const struct series *series, int look);

/* From the first look at which it was known. */
double series_gain(const struct series *series, int look);
double series_rate(const struct series *series, const struct series *seconds, int look);
