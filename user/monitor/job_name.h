/* A job's main process, and the name and owner that the job takes from it. */
#pragma once

#include "monitor/jobs.h"

/* Zeroed is new. */
struct job_name {
    struct process_id main;
    char main_comm[COMM_SIZE];
    uid_t first_user; /* The first but root to have a process in it */
    uid_t owner_uid;  /* That user, once the main process has been theirs */
    bool is_shared;
    bool asked; /* An inspection has been asked to describe this main process */
    struct job_description description;
};

/* The one to signal: the main process or, if that is a worker, the one that it works for. */
pid_t job_name_leader(const struct job_name *name, const struct jobs *jobs);

/* Chooses the largest process that is not a forked worker, until another is twice as large. */
void job_name_update(struct job_name *name, const struct job *job);
