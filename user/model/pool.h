/* The pool of GPU memory that PyTorch's allocator keeps in a process. NAN stands for unknown. */
#pragma once

#include <math.h>
#include <stddef.h>

#include "model/reading.h"

#define POOL_MAX_DEVICES 16

enum pool_state {
    POOL_ABSENT, /* The process has no such allocator, or has not been looked at */
    POOL_UNUSED,
    POOL_READ,
    POOL_ASYNC_BACKEND, /* From here on there may be a pool, but its totals are unknown */
    POOL_OTHER_BACKEND,
    POOL_UNKNOWN_LAYOUT,
    POOL_FORBIDDEN,
    POOL_NO_ANSWER,
    POOL_STATE_COUNT,
};

struct pool_totals {
    double allocated_bytes;  /* Handed out to tensors */
    double reserved_bytes;   /* Taken from the driver */
    double releasable_bytes; /* What the allocator would give back before it failed */
    double peak_bytes;       /* The most that was allocated, since the job last reset that figure */
};

#define POOL_TOTALS_UNKNOWN ((struct pool_totals){NAN, NAN, NAN, NAN})

struct pool_device {
    int index;              /* The 1 of "cuda:1" */
    char uuid[DEVICE_SIZE]; /* Empty if it is not known */
    struct pool_totals totals;
};

struct pool_reading {
    enum pool_state state;
    bool sees_ooms;
    size_t count; /* Of the devices that it has ever used */
    struct pool_device devices[POOL_MAX_DEVICES];
};

/* For one that came from a helper: brings its count, its state and its text within bounds. */
void pool_reading_make_sound(struct pool_reading *reading);

/* "cuda:1". Returns `out`. */
char *pool_device_name(char out[DEVICE_SIZE], int index);

/* Its UUID, or else that name. Returns `out`. */
char *pool_device_label(char out[DEVICE_SIZE], const struct pool_device *device);

/* Why there are no totals: the name in metrics, and the words. NULL for POOL_ABSENT and POOL_READ.
 */
extern const char *const pool_state_names[POOL_STATE_COUNT];
extern const char *const pool_state_reasons[POOL_STATE_COUNT];

#define FRAGMENTATION_ADVICE                                                                       \
    "Set PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True, or pad batches to a few sizes."
