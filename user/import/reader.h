/* What the readers of the formats share. Each returns 0, or a negative errno that it has logged. */
#pragma once

#include "base/macros.h"
#include "import/options.h"
#include "import/source.h"
#include "model/recording.h"

struct reader {
    const char *name;
    const struct import_options *options;
    struct log_source *source;
    struct recording *recording;
    size_t good_rows;
    size_t wrong_rows;
};

/* Logs an error about the file, and returns -EINVAL. */
int reader_fail(const struct reader *reader, const char *format, ...) PRINTF_LIKE(2);

/* Logs what was assumed or left out. */
void reader_note(const struct reader *reader, const char *format, ...) PRINTF_LIKE(2);

/* Counts a row that is skipped, and logs the first few. Returns 0. */
int reader_wrong_row(struct reader *reader, size_t line, const char *format, ...) PRINTF_LIKE(3);

/* The series of that name, which is added if it is new. */
int reader_series(struct reader *reader, const char *name, enum signal signal,
                  struct recorded_series **series);

/* Always a new series: a name that is taken gets a number. */
int reader_new_series(struct reader *reader, const char *name, enum signal signal,
                      struct recorded_series **series);

/* A sample that is out of range is a wrong row. */
int reader_add(struct reader *reader, size_t line, struct recorded_series *series,
               struct sample sample);

int read_table(struct reader *reader);
int read_mprof(struct reader *reader);
int read_prometheus(struct reader *reader);
int read_watch(struct reader *reader);
