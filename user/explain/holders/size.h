/* An amount of memory, by device and by what it is for. Pure. */
#pragma once

#include <stdint.h>

#include "model/explanation.h"

#define SIZE_DEVICES 17

/* Gives each device a place in a size. Starts zeroed, with the host in the first. */
struct size_devices {
    uint16_t devices[SIZE_DEVICES];
};

enum size_part {
    SIZE_BYTES,                            /* One for each device */
    SIZE_DATA = SIZE_BYTES + SIZE_DEVICES, /* The same, for storages and buffers alone */
    SIZE_VIEWED = SIZE_DATA + SIZE_DEVICES,
    SIZE_PYTHON, /* What the interpreter itself stores */
    SIZE_GRAPH,
    SIZE_NODES,
    SIZE_WEIGHTS,
    SIZE_IN_FRAMES,
    SIZE_PART_COUNT,
};

struct size {
    double of[SIZE_PART_COUNT];
};

/* Negative if there are too many devices. */
int size_device_place(struct size_devices *devices, uint16_t device);

void size_add(struct size *sum, const struct size *more, double times);

/* Over all devices, of SIZE_BYTES or SIZE_DATA. */
double size_total(const struct size *size, enum size_part part);

/* Sets the holder's bytes, and what it is holding. `rate` is per second, and may be NULL. */
void size_give(const struct size *size, const struct size *rate, const struct size_devices *devices,
               struct holder *holder);
