/*
 * The one table of (time, subject, bytes) that every format feeds, and what is said of a file.
 * After reader_fail() there is no more text and nothing more is said, so few callers need to check.
 */
#pragma once

#include <math.h>

#include "import/heading.h"
#include "import/options.h"
#include "import/source.h"
#include "model/recording.h"

struct reader {
    const char *name;
    const struct import_options *options;
    struct recording *recording;
    size_t line; /* That the row at hand starts on */
    size_t good_rows, wrong_rows;
    char taken[640]; /* The format, and what was taken for time, subject and memory */
    struct log_source source;
};

/* Appends to a list in an array of characters, after `separator` unless the list is empty. */
#define LIST_ADD(list, separator, format, ...)                                                     \
    text_append(list, sizeof(list), "%s" format, *(list) ? (separator) : "", ##__VA_ARGS__)

#define reader_took(reader, ...) text_format((reader)->taken, sizeof((reader)->taken), __VA_ARGS__)
#define reader_fail(reader, ...) source_fail(&(reader)->source, __VA_ARGS__)
#define reader_failed(reader)    (*(reader)->source.error != '\0')

/* Logs what was assumed or left out. */
void reader_note(const struct reader *reader, const char *format, ...) PRINTF_LIKE(2);

/* Counts a row that is skipped, and logs the first few. Returns false. */
bool reader_wrong_row(struct reader *reader, const char *format, ...) PRINTF_LIKE(2);

/* The series of that name, which is added if it is new. NULL if the reader has failed. */
struct recorded_series *reader_series(struct reader *reader, const char *name, enum signal signal);

/* The same, but always a new series: a name that is taken gets a number. */
struct recorded_series *reader_new_series(struct reader *reader, const char *name,
                                          const struct heading *heading);

/* A sample that is out of range is a wrong row. Does nothing without a series, or with NAN bytes.
 */
void reader_add(struct reader *reader, struct recorded_series *series, struct sample sample);

void read_rows(struct reader *reader);
void read_mprof(struct reader *reader);
void read_prometheus(struct reader *reader);
void read_watch(struct reader *reader);
