#include "import/reader.h"

#include <errno.h>
#include <string.h>

#include "base/log.h"
#include "base/text.h"

#define LISTED_WRONG_ROWS 10

int reader_fail(const struct reader *reader, const char *format, ...)
{
    char message[768];

    TEXT_FORMAT_ARGUMENTS(message, sizeof(message), format);
    log_error("%s: %s", reader->name, message);
    return -EINVAL;
}

void reader_note(const struct reader *reader, const char *format, ...)
{
    char message[768];

    TEXT_FORMAT_ARGUMENTS(message, sizeof(message), format);
    log_warning("%s: %s", reader->name, message);
}

int reader_wrong_row(struct reader *reader, size_t line, const char *format, ...)
{
    char message[256];

    if (++reader->wrong_rows > LISTED_WRONG_ROWS)
        return 0;
    TEXT_FORMAT_ARGUMENTS(message, sizeof(message), format);
    reader_note(reader, "line %zu: %s; skipped", line, message);
    return 0;
}

static struct recorded_series *find(const struct recording *recording, const char *name)
{
    ARRAY_EACH(series, &recording->series)
        if (strncmp((*series)->name, name, SERIES_NAME_SIZE - 1) == 0)
            return *series;
    return NULL;
}

int reader_series(struct reader *reader, const char *name, enum signal signal,
                  struct recorded_series **series)
{
    *series = find(reader->recording, name);
    if (*series)
        return 0;

    int err = recording_add_series(reader->recording, name, signal, series);

    if (err == -E2BIG)
        return reader_fail(reader, "more than %d series; export fewer", RECORDING_MAX_SERIES);
    return err ? reader_fail(reader, "%s", strerror(-err)) : 0;
}

int reader_new_series(struct reader *reader, const char *name, enum signal signal,
                      struct recorded_series **series)
{
    char unique[SERIES_NAME_SIZE];

    text_copy(unique, sizeof(unique), name);
    for (size_t number = reader->recording->series.count + 1; find(reader->recording, unique);
         number++)
        text_format(unique, sizeof(unique), "%.240s #%zu", name, number);
    return reader_series(reader, unique, signal, series);
}

int reader_add(struct reader *reader, size_t line, struct recorded_series *series,
               struct sample sample)
{
    int err = recording_add_sample(reader->recording, series, sample);

    if (err == -ERANGE)
        return reader_wrong_row(reader, line, "%g bytes at time %g is out of range", sample.bytes,
                                sample.seconds);
    if (err == -E2BIG)
        return reader_fail(reader, "more than %d samples; cut the file, or pick one --column",
                           RECORDING_MAX_SAMPLES);
    return err ? reader_fail(reader, "%s", strerror(-err)) : 0;
}
