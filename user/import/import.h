/*
 * Reads other tools' memory logs, knowing each format by its content. docs/analyze.md lists them.
 * It logs what it took, errors, skipped rows and what it had to assume, with the option to use.
 */
#pragma once

#include "import/options.h"
#include "model/recording.h"

/*
 * Reads `fd` to its end into an empty recording, which the caller clears whatever the result.
 * `name` is for messages. Returns 0, with one series or more and none empty, or a negative errno.
 */
int import_log(int fd, const char *name, const struct import_options *options,
               struct recording *recording);

/* What the options' `format` may be, with spaces between. */
struct format_names {
    char text[160];
} import_formats(void);

/* A series' memory in use, in order of time, to be freed; NULL when out of memory. */
struct sample *import_ordered_samples(const struct recording *recording,
                                      const struct recorded_series *series);
