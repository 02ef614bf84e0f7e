/* Finds a series that is the rows of several GPUs or processes, which nothing told apart. */
#include <math.h>

#include "import/reader.h"

#define MAX_TURNS 16

/* After how many samples the values come round again, if they jump about in between; or 0. */
static size_t turn_length(const struct sample *samples, size_t count, bool any_series)
{
    size_t repeats = 0, rises = 0, falls = 0;
    double moves[MAX_TURNS + 1] = {0};

    for (size_t i = MAX_TURNS; i < count; i++) {
        repeats += samples[i].seconds == samples[i - 1].seconds;
        rises += samples[i].bytes > samples[i - 1].bytes;
        falls += samples[i].bytes < samples[i - 1].bytes;
        for (size_t gap = 1; gap <= MAX_TURNS; gap++)
            moves[gap] += fabs(samples[i].bytes - samples[i - gap].bytes);
    }
    /* A sawtooth comes round too, but moves one way for long. */
    if ((!any_series && 10 * repeats < count) || 4 * MAX(rises, falls) > 3 * count ||
        moves[1] < 8.0 * MIB * (double)count)
        return 0;
    for (size_t gap = 2; gap <= MAX_TURNS; gap++)
        if (3 * moves[gap] < moves[1])
            return gap;
    return 0;
}

int check_for_turns(const struct reader *reader, bool any_series)
{
    ARRAY_EACH(series, &reader->recording->series) {
        struct sample *samples = recorded_series_unpack(*series);
        size_t length = samples ? turn_length(samples, (*series)->count, any_series) : 0;

        free(samples);
        if (length)
            return reader_fail(reader,
                               "'%.60s' looks like %zu GPUs or processes in turn; add --subjects "
                               "%zu if it is, or --subject-column, or else --subjects 1",
                               (*series)->name, length, length);
    }
    return 0;
}
