/*
 * Decides which of the memory that outlived a window is growth. A bounded cache leaves survivors
 * too, but frees as many older blocks; a one-off leaves them at one moment only. Pure.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/array.h"

#define SURVIVAL_SLICES 6

struct survivor {
    const void *place;  /* Survivors with the same place are judged together */
    const void *origin; /* For the caller */
    double bytes;
    uint64_t size;                      /* Compared with older blocks' sizes */
    double first_seconds, last_seconds; /* From the window's start; they differ if it was resized */
    double staying_bytes;               /* The result */
};

struct older_blocks {
    uint64_t size;
    double count;
};

/* Starts zeroed, but for the rules. */
struct survival {
    double window_seconds;
    int min_slices; /* Of the window's six, in which a place must have left something */
    double min_bytes_per_second;
    double max_bytes_per_second; /* Above this a place cannot be right; 0 for no such limit */
    double min_late_share;       /* Of a place's bytes, from the window's last third */
    ARRAY_OF(struct survivor) survivors;
    ARRAY_OF(struct older_blocks) freed; /* During the window */
};

/* Leaves out what lies outside the window. */
void survival_add(struct survival *survival, const struct survivor *survivor);
void survival_add_freed(struct survival *survival, uint64_t size, double count);

/* Sets each survivor's staying_bytes, and reorders them. */
void survival_judge(struct survival *survival);

/* Of all that stays, in bytes per second, once it has been judged. */
double survival_rate(const struct survival *survival);

void survival_release(struct survival *survival);
