/*
 * Reads other tools' memory logs, knowing each format by its content. docs/analyze.md lists them.
 * Errors, skipped rows and anything that had to be assumed are logged, with the option to use.
 */
#pragma once

#include "import/options.h"
#include "model/recording.h"

#define IMPORT_MAX_BYTES (2LL << 30) /* Of the file, and of its text once it is unpacked */

/*
 * Reads `fd` to its end into an empty recording, which the caller clears whatever the result.
 * `name` is for messages. Returns 0, with one series or more and none empty, or a negative errno.
 */
int import_log(int fd, const char *name, const struct import_options *options,
               struct recording *recording);

/* A series' samples in order of time, to be freed; NULL when out of memory. */
struct sample *import_ordered_samples(const struct recorded_series *series);
