/* Reads the history, whether or not a daemon is writing it. */
#pragma once

#include "growth/options.h"
#include "model/record.h"
#include "model/saved.h"

#define DEFAULT_STATE_DIR    "/var/lib/memcreep"
#define HISTORY_PROBLEM_SIZE 512

/* Whether there is a history that this user may open. */
bool history_is_readable(const char *folder);

/* Visits the episodes that match, oldest first. Returns false, with the reason, on failure. */
bool history_visit(const char *folder, const struct record_filter *filter, bool with_series,
                   record_visitor *visit, void *context, char problem[HISTORY_PROBLEM_SIZE]);

/*
 * The state that a daemon has saved lately, in this boot, and the options that it judged with.
 * Returns false, and logs nothing, if there is none.
 */
bool history_borrow_state(const char *folder, struct saved **saved,
                          struct detector_options *options);
