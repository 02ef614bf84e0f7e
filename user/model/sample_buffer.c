#include "model/sample_buffer.h"

#include <string.h>

static void append(struct sample_buffer *samples, double seconds, double bytes)
{
    samples->seconds[samples->count] = seconds;
    samples->bytes[samples->count++] = bytes;
}

void sample_buffer_add_thinning(struct sample_buffer *samples, double seconds, double bytes)
{
    if (samples->count && samples->passed_over) {
        samples->count--; /* The last point only stood in until a later one came */
    } else if (samples->count == BUFFERED_SAMPLES) {
        samples->count /= 2;
        samples->halvings += samples->halvings < 31;
        for (uint32_t i = 0; i < samples->count; i++) {
            samples->seconds[i] = samples->seconds[2 * i + 1];
            samples->bytes[i] = samples->bytes[2 * i + 1];
        }
    }
    samples->passed_over = (samples->passed_over + 1) % (1U << samples->halvings);
    append(samples, seconds, bytes);
}

void sample_buffer_add_sliding(struct sample_buffer *samples, double seconds, double bytes)
{
    if (samples->count == BUFFERED_SAMPLES) {
        samples->count--;
        memmove(samples->seconds, samples->seconds + 1, samples->count * sizeof(double));
        memmove(samples->bytes, samples->bytes + 1, samples->count * sizeof(double));
    }
    append(samples, seconds, bytes);
}
