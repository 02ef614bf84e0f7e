/* For `watch`: explains its one job, often enough that a death finds an answer ready. */
#pragma once

#include "explain/turn.h"
#include "model/summary.h"

struct attended_options {
    pid_t pid;
    double longest_seconds;
    double min_growth_bytes;
};

struct attended;

struct attended *attended_new(const struct attended_options *options);
void attended_free(struct attended *attended);

/* Returns whether there is a new answer. */
bool attended_consider(struct attended *attended, const struct snapshot *snapshot);

/* At the end of the watch: stops any run, and takes what it has found. */
void attended_finish(struct attended *attended, const struct summary *summary);

/*
 * The explanation so far, for the caller to release; NULL if there is none, or the job gave no
 * cause for one. Sets the summary's `explained`.
 */
json_t *attended_answer(const struct attended *attended, struct summary *summary);
