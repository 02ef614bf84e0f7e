/* Which job a cgroup path names. Pure. */
#pragma once

#include <stddef.h>

#include "model/job.h"

struct identity {
    struct job_key job;
    /* These two are lengths of the path's start. */
    size_t length;         /* The whole job's cgroup; 0 if it has none to itself */
    size_t parent_length;  /* The cgroup in which the job's name was chosen */
    bool is_roots_to_name; /* By its path, that one is delegated to nobody */
};

/*
 * A Slurm job, a pod, a container or a service, in that order of preference. Anything else gives
 * JOB_TREE with an empty ID.
 */
struct identity identity_from_cgroup(const char *text);

/* Slurm 26.05 names a job's cgroup by this, which does not hold the job's number. */
bool identity_is_sluid(const char *id);

/* Shells, multiplexers and the like: each thing that one of them starts is a job of its own. */
bool identity_starts_jobs(const char *comm);

/* Launchers whose workers each get a session, and still are one job. */
bool identity_starts_workers(const char *comm);
