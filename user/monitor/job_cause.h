/* Why a job grows or is at risk, and which of its processes to look at. */
#pragma once

#include "growth/cause.h"
#include "monitor/job_name.h"

/* Zeroed is new. */
struct job_cause {
    struct parts_history history; /* The caller adds to it at each tick */
    struct finding host;
    unsigned int dissenting_ticks;
};

/* Sets `cause->host`, and the cause in the host's verdict. */
void job_cause_update(struct job_cause *cause, const struct job *job, const struct job_name *name,
                      struct verdict *host, const struct host_memory *memory);

/* The finding that goes with the verdict that leads. */
struct finding job_cause_finding(const struct job_cause *cause, const struct job *job,
                                 const struct job_name *name, const struct verdict *lead);
