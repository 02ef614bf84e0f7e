/* For the daemon: explains the jobs that grow or are at risk, one at a time. */
#pragma once

#include "explain/queue.h"
#include "model/snapshot.h"

struct explainer_options {
    struct queue *queue; /* Borrowed */
    bool passive;
    double duration_seconds;
    /* The answer takes the place of any earlier one for that episode. */
    void (*on_answer)(void *context, const struct episode *episode, const char *json);
    void *context;
};

struct explainer;

struct explainer *explainer_new(const struct explainer_options *options);

/* Ends any run that is going on. */
void explainer_free(struct explainer *explainer);

/* Passes on an answer that has come, and starts on the job that is nearest to its limit. */
void explainer_consider(struct explainer *explainer, const struct snapshot *snapshot);
