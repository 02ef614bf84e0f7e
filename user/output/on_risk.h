/* Runs the --on-risk command once each time a job becomes at risk, off the tick. */
#pragma once

#include "model/snapshot.h"

struct on_risk_options {
    const char *command; /* NULL for none */
    double timeout_seconds;
    bool as_owner; /* Of the job, and not as ourselves */
};

struct on_risk;

/* Returns NULL when out of memory. */
struct on_risk *on_risk_new(const struct on_risk_options *options);

/* Never blocks. Returns how many runs were dropped because too many wait. */
unsigned int on_risk_consider(struct on_risk *on_risk, const struct snapshot *snapshot);

/* Gives the commands that are running a moment more, and kills those that need longer. */
void on_risk_free(struct on_risk *on_risk);
