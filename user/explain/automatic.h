/*
 * For the daemon: explains jobs, one at a time. A job gets one turn for growth and one for risk,
 * but only one in an episode.
 */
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
