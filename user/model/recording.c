#include "model/recording.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

#include "base/text.h"

#define MAX_SECONDS      1e14
#define MAX_BYTES        1e18
#define MAX_PACKED_BYTES 20 /* Of one sample */

int recording_add_series(struct recording *recording, const char *name, enum signal signal,
                         struct recorded_series **series)
{
    if (recording->series.count == RECORDING_MAX_SERIES)
        return -E2BIG;
    *series = calloc(1, sizeof(**series));
    if (!*series || !ARRAY_ADD(&recording->series, RECORDING_MAX_SERIES, *series)) {
        free(*series);
        return -ENOMEM;
    }
    text_copy((*series)->name, sizeof((*series)->name), name);
    (*series)->signal = signal;
    (*series)->limit_bytes = NAN;
    return 0;
}

/* Seven bits a byte, with the sign in the lowest bit, so that small changes take little room. */
static void pack(struct recorded_series *series, int64_t change)
{
    uint64_t bits = change < 0 ? ~((uint64_t)change << 1) : (uint64_t)change << 1;

    for (; bits >= 0x80; bits >>= 7)
        series->packed.items[series->packed.count++] = (unsigned char)(bits | 0x80);
    series->packed.items[series->packed.count++] = (unsigned char)bits;
}

static int64_t unpack(const unsigned char **at)
{
    uint64_t bits = 0;
    unsigned shift = 0;

    do {
        bits |= (uint64_t)(**at & 0x7f) << shift;
        shift += 7;
    } while (*(*at)++ & 0x80);
    return (int64_t)(bits & 1 ? ~(bits >> 1) : bits >> 1);
}

int recording_add_sample(struct recording *recording, struct recorded_series *series,
                         struct sample sample)
{
    if (!(fabs(sample.seconds) < MAX_SECONDS && sample.bytes >= 0 && sample.bytes < MAX_BYTES))
        return -ERANGE;
    if (recording->sample_count == RECORDING_MAX_SAMPLES)
        return -E2BIG;
    if (!ARRAY_RESERVE(&series->packed, series->packed.count + MAX_PACKED_BYTES, SIZE_MAX))
        return -ENOMEM;

    int64_t ms = llrint(sample.seconds * 1000);
    int64_t bytes = llrint(sample.bytes);

    pack(series, ms - series->last_ms - series->last_interval_ms);
    pack(series, bytes - series->last_bytes);
    series->last_interval_ms = ms - series->last_ms;
    series->last_ms = ms;
    series->last_bytes = bytes;
    series->count++;
    recording->sample_count++;
    return 0;
}

struct sample *recorded_series_unpack(const struct recorded_series *series)
{
    struct sample *samples = malloc(MAX(series->count, 1) * sizeof(*samples));
    const unsigned char *at = series->packed.items;
    int64_t ms = 0, interval_ms = 0, bytes = 0;

    for (size_t i = 0; samples && i < series->count; i++) {
        interval_ms += unpack(&at);
        ms += interval_ms;
        bytes += unpack(&at);
        samples[i] = (struct sample){(double)ms / 1000, (double)bytes};
    }
    return samples;
}

static void free_series(struct recorded_series *series)
{
    free(series->packed.items);
    free(series);
}

void recording_drop_empty_series(struct recording *recording)
{
    size_t kept = 0;

    ARRAY_EACH(series, &recording->series) {
        if ((*series)->count)
            recording->series.items[kept++] = *series;
        else
            free_series(*series);
    }
    recording->series.count = kept;
}

void recording_clear(struct recording *recording)
{
    ARRAY_EACH(series, &recording->series)
        free_series(*series);
    free(recording->series.items);
    *recording = (struct recording){0};
}
