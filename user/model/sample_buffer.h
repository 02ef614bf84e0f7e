/* A few samples of a series, for drawing it. Zeroed is empty. */
#pragma once

#include <stdint.h>

#define BUFFERED_SAMPLES 120

struct sample_buffer {
    uint32_t count;
    uint32_t halvings;
    uint32_t passed_over;
    double seconds[BUFFERED_SAMPLES];
    double bytes[BUFFERED_SAMPLES];
};

/* Covers the whole series, ever more thinly. The last point is always the latest. */
void sample_buffer_add_thinning(struct sample_buffer *samples, double seconds, double bytes);

/* Covers the latest points, all of them. */
void sample_buffer_add_sliding(struct sample_buffer *samples, double seconds, double bytes);
