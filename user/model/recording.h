/* The series of a recorded log, packed so that a million samples take a few megabytes. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/array.h"
#include "model/verdict.h"

#define RECORDING_MAX_SERIES  2000
#define RECORDING_MAX_SAMPLES 20000000
#define SERIES_NAME_SIZE      256
#define SERIES_COMMAND_SIZE   32

struct sample {
    double seconds; /* Or steps */
    double bytes;
};

struct recorded_series {
    char name[SERIES_NAME_SIZE]; /* As the file has it: not yet safe to show */
    enum signal signal;
    double limit_bytes; /* NAN unless the log states one */
    bool counts_down;   /* The samples are what is left, and the highest of them is the limit */
    char command[SERIES_COMMAND_SIZE]; /* A process's program, where the log names it */
    size_t count;

    ARRAY_OF(unsigned char) packed;
    int64_t last_ms, last_interval_ms, last_bytes;
};

/* Starts as all zeros. */
struct recording {
    ARRAY_OF(struct recorded_series *) series;
    size_t sample_count;
    bool by_step;       /* The samples' `seconds` are steps */
    bool steps_restart; /* They are in order as they were added, though they may start anew */
};

/* These two return 0, -ENOMEM, or -E2BIG past a cap. The recording owns the series. */
int recording_add_series(struct recording *recording, const char *name, enum signal signal,
                         struct recorded_series **series);

/* Keeps whole milliseconds and whole bytes. -ERANGE if either is not a number or is absurd. */
int recording_add_sample(struct recording *recording, struct recorded_series *series,
                         struct sample sample);

void recording_drop_empty_series(struct recording *recording);
void recording_clear(struct recording *recording);

/* The `count` samples in the order that they were added, to be freed; NULL when out of memory. */
struct sample *recorded_series_unpack(const struct recorded_series *series);
