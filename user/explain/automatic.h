/* For the daemon: explains a job once when it grows and once when it is at risk, one at a time. */
#pragma once

#include "model/snapshot.h"

struct explainer_options {
    bool passive;
    double duration_seconds;
    /* Called on the explainer's own thread. */
    void (*on_answer)(void *context, const struct episode *episode, const char *json);
    void *context;
};

struct explainer;

struct explainer *explainer_new(const struct explainer_options *options);

/* Ends any capture that is going on. */
void explainer_free(struct explainer *explainer);

/* Starts on the job that is nearest to its limit, unless it is too soon after the last. */
void explainer_consider(struct explainer *explainer, const struct snapshot *snapshot);
