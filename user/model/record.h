/* An episode as the history has it. */
#pragma once

#include "model/episode.h"
#include "model/sample_buffer.h"

#define RECORD_MAX_SERIES 9 /* The host and eight GPUs */

struct record_series {
    enum signal signal;
    char device[DEVICE_SIZE];
    struct sample_buffer samples; /* On the wall clock */
};

struct record {
    long long id;
    struct episode episode;
    const char *explanation; /* As JSON, or NULL */
    size_t series_count;     /* These are read only on request */
    struct record_series series[RECORD_MAX_SERIES];
};

/* Zero, NULL or NAN matches all. */
struct record_filter {
    long long id;
    const char *job; /* ID, KIND:ID, name, or the first 8 or more characters of a long ID */
    pid_t pid;
    double since_wall_seconds;
    double until_wall_seconds;
};
