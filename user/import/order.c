/* Puts samples in order of time: rows may be newest first or shuffled, and clocks get set back. */
#include <stdlib.h>

#include "base/array.h"
#include "base/log.h"
#include "import/import.h"

#define RUN_ROWS 5 /* This many rows in order, on both sides of a jump, show a clock set back */

DEFINE_ORDER(by_time, struct sample, ORDER(a->seconds, b->seconds) ?: ORDER(a->bytes, b->bytes))

/* The index after the run of rows in order that starts at `first`. */
static size_t run_end(const struct sample *samples, size_t count, size_t first)
{
    size_t end = first + 1;

    while (end < count && samples[end].seconds >= samples[end - 1].seconds)
        end++;
    return end;
}

/* Runs that overlap in time cannot be parts of one timeline, so each is moved after the last. */
static size_t splice_runs(struct sample *samples, size_t count, bool every_run)
{
    size_t spliced = 0;
    size_t previous = 0;
    size_t end;

    for (size_t first = run_end(samples, count, 0); first < count; previous = first, first = end) {
        end = run_end(samples, count, first);
        if (!every_run && (first - previous < RUN_ROWS || end - first < RUN_ROWS ||
                           samples[first + 1].seconds >= samples[first - 2].seconds ||
                           samples[end - 1].seconds < samples[0].seconds))
            continue;

        double interval = first > 1 ? samples[first - 1].seconds - samples[first - 2].seconds : 1;
        double shift = samples[first - 1].seconds + interval - samples[first].seconds;

        for (size_t i = first; i < end; i++)
            samples[i].seconds += shift;
        spliced++;
    }
    return spliced;
}

static void reverse(struct sample *samples, size_t count)
{
    for (size_t i = 0; i < count / 2; i++) {
        struct sample swapped = samples[i];

        samples[i] = samples[count - 1 - i];
        samples[count - 1 - i] = swapped;
    }
}

struct sample *import_ordered_samples(const struct recording *recording,
                                      const struct recorded_series *series)
{
    struct sample *samples = recorded_series_unpack(series);
    size_t count = series->count;
    size_t forward = 0, back = 0, repeated = 0;

    if (!samples)
        return NULL;
    for (size_t i = 0; series->counts_down && i < count; i++)
        samples[i].bytes = series->limit_bytes - samples[i].bytes;
    if (recording->steps_restart)
        splice_runs(samples, count, true);
    for (size_t i = 1; i < count; i++) {
        forward += samples[i].seconds > samples[i - 1].seconds;
        back += samples[i].seconds < samples[i - 1].seconds;
    }
    if (back > forward)
        reverse(samples, count);

    size_t jumps = back > forward ? forward : back;
    size_t spliced = jumps && jumps * RUN_ROWS < count ? splice_runs(samples, count, false) : 0;

    if (spliced)
        log_warning("%s: the time goes back %zu time%s; the rows were taken in the file's order",
                    series->name, spliced, spliced > 1 ? "s" : "");
    if (jumps && run_end(samples, count, 0) < count)
        qsort(samples, count, sizeof(*samples), by_time);
    for (size_t i = 1; i < count; i++)
        repeated += samples[i].seconds == samples[i - 1].seconds;
    if (repeated > count / 10)
        log_warning("%s: %zu of %zu rows repeat a time, and only the first of each is judged; if "
                    "the rows are of several things, see --subject-column and --subjects",
                    series->name, repeated, count);
    return samples;
}
