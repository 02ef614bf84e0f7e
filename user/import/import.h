/*
 * Reads other tools' memory logs, knowing each format by its content. docs/analyze.md lists them.
 * Errors, skipped rows and anything that had to be assumed are logged, with the option to use.
 */
#pragma once

#include "model/recording.h"

#define IMPORT_MAX_BYTES (2LL << 30) /* Of the file, and of its text once it is unpacked */

enum date_order { DATE_ORDER_UNKNOWN, DATE_ORDER_DAY_FIRST, DATE_ORDER_MONTH_FIRST };

/* What the user has settled. Zero leaves each to the file. */
struct import_options {
    const char *column; /* A name, or a number from 1 */
    const char *time_column;
    double unit_bytes;
    double time_unit_seconds;
    bool by_step;
    char decimal_mark;
    enum date_order date_order;
};

/*
 * Reads `fd` to its end into an empty recording, which the caller clears whatever the result.
 * `name` is for messages. Returns 0, with one series or more and none empty, or a negative errno.
 */
int import_log(int fd, const char *name, const struct import_options *options,
               struct recording *recording);

/* A series' samples in order of time, to be freed; NULL when out of memory. */
struct sample *import_ordered_samples(const struct recorded_series *series);
