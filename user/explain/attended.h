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

void attended_consider(struct attended *attended, const struct snapshot *snapshot);

/*
 * Ends any run. Returns the explanation, for the caller to release, or NULL if the job gave no
 * cause for one. Sets the summary's `explained`.
 */
json_t *attended_finish(struct attended *attended, struct summary *summary);
