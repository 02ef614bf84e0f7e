#include "import/reader.h"

#include <errno.h>

#include "base/log.h"

#define LISTED_WRONG_ROWS 10

void reader_note(const struct reader *reader, const char *format, ...)
{
    char message[512];

    TEXT_FORMAT_ARGUMENTS(message, sizeof(message), format);
    if (!reader_failed(reader))
        log_warning("%s: %s", reader->name, message);
}

bool reader_wrong_row(struct reader *reader, const char *format, ...)
{
    char message[256];

    TEXT_FORMAT_ARGUMENTS(message, sizeof(message), format);
    if (++reader->wrong_rows <= LISTED_WRONG_ROWS)
        reader_note(reader, "line %zu: %s; skipped", reader->line, message);
    return false;
}

/* The newest are the likeliest. */
static struct recorded_series *find(const struct recording *recording, const char *name)
{
    for (size_t i = recording->series.count; i--;)
        if (strcmp(recording->series.items[i]->name, name) == 0)
            return recording->series.items[i];
    return NULL;
}

struct recorded_series *reader_series(struct reader *reader, const char *name, enum signal signal)
{
    struct recorded_series *series = find(reader->recording, name);
    int err = series ? 0 : recording_add_series(reader->recording, name, signal, &series);

    if (err == -E2BIG)
        reader_fail(reader, "more than %d series; export fewer", RECORDING_MAX_SERIES);
    else if (err)
        reader_fail(reader, "%s", strerror(-err));
    return err ? NULL : series;
}

struct recorded_series *reader_new_series(struct reader *reader, const char *name,
                                          const struct heading *heading)
{
    const char *prefix = heading_counts_down(heading) ? "fall of " : "";
    char unique[SERIES_NAME_SIZE];

    text_format(unique, sizeof(unique), "%s%s", prefix, name);
    for (size_t number = reader->recording->series.count; find(reader->recording, unique);)
        text_format(unique, sizeof(unique), "%s%.232s #%zu", prefix, name, ++number);

    struct recorded_series *series = reader_series(reader, unique, heading->signal);

    if (series)
        series->counts_down = heading_counts_down(heading);
    return series;
}

void reader_add(struct reader *reader, struct recorded_series *series, struct sample sample)
{
    if (!series || isnan(sample.bytes))
        return;

    int err = recording_add_sample(reader->recording, series, sample);

    if (err == -ERANGE)
        reader_wrong_row(reader, "%g bytes at time %g is out of range", sample.bytes,
                         sample.seconds);
    else if (err == -E2BIG)
        reader_fail(reader, "more than %d samples; cut the file, or pick one --column",
                    RECORDING_MAX_SAMPLES);
    else if (err)
        reader_fail(reader, "%s", strerror(-err));
    else if (series->counts_down)
        series->limit_bytes = fmax(series->limit_bytes, rint(sample.bytes));
}
