/* A made-up caching allocator with two devices, in words that stand for a process's memory. */
#pragma once

#include <string.h>

#include "remote/cuda_allocator.h"

enum {
    ALLOCATOR_CLASS = 0x1000,
    ALLOCATOR_OBJECT = 0x2000,
    ALLOCATOR_LIBRARY_END = 0x3000,
    ALLOCATOR_DEVICES = 0x3000, /* The vector's items; each device follows, a page apart */
    ALLOCATOR_WORDS = 0x7000 / 8,
    FIGURE_WORDS = 12,
};

struct allocator_layout {
    uint64_t vector, statistics, gap; /* Offsets, and what lies after the reserved bytes */
};

/* All in the large pool. */
struct allocator_state {
    uint64_t blocks, allocated, reserved, split;
    uint64_t freed; /* Of each, since the start */
    bool was_reset;
};

static inline uint64_t made_up_device(uint64_t device)
{
    return ALLOCATOR_DEVICES + 0x1000 * (1 + device);
}

static inline void made_up_allocator(uint64_t *words, const char *class_name,
                                     const struct allocator_layout *layout)
{
    uint64_t *vector = &words[(ALLOCATOR_OBJECT + layout->vector) / 8];

    memset(words, 0, ALLOCATOR_WORDS * sizeof(*words));
    words[ALLOCATOR_OBJECT / 8] = ALLOCATOR_CLASS + 16;
    words[ALLOCATOR_CLASS / 8 + 1] = ALLOCATOR_CLASS + 32;
    words[ALLOCATOR_CLASS / 8 + 5] = ALLOCATOR_CLASS + 64;
    memcpy(&words[ALLOCATOR_CLASS / 8 + 8], class_name, strlen(class_name) + 1);
    vector[0] = ALLOCATOR_DEVICES;
    vector[1] = vector[2] = ALLOCATOR_DEVICES + 16;
    for (uint64_t device = 0; device < 2; device++)
        words[ALLOCATOR_DEVICES / 8 + device] = made_up_device(device);
}

static inline void made_up_statistics(uint64_t *words, const struct allocator_layout *layout,
                                      uint64_t device, struct allocator_state state)
{
    const uint64_t currents[] = {state.blocks,    state.blocks,   state.blocks,    state.split > 0,
                                 state.allocated, state.reserved, state.allocated, state.split};
    uint64_t *at = &words[(made_up_device(device) + layout->statistics) / 8];

    for (size_t i = 0; i < 8; i++, at += FIGURE_WORDS + (i == 6 ? layout->gap / 8 : 0)) {
        uint64_t freed = state.freed << (i < 4 ? 0 : 21);
        const uint64_t figure[] = {currents[i], currents[i] + freed,
                                   state.was_reset ? 0 : currents[i] + freed,
                                   state.was_reset ? 0 : freed};

        memcpy(at, figure, sizeof(figure));
        memcpy(at + 8, figure, sizeof(figure));
    }
}
