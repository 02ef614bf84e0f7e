/* The rows of `top`: which are shown, in what order. Pure. */
#pragma once

#include "model/snapshot.h"

enum sort_key { SORT_LIMIT, SORT_RATE, SORT_HOST, SORT_DEVICE, SORT_NAME, SORT_KEYS };

extern const char *const sort_key_names[SORT_KEYS];

/* A job or a process. It points into its snapshot. */
struct top_row {
    const struct memory_view *memory;
    const struct job_view *job; /* NULL in a process's row */
    struct job_key key;
    pid_t pid; /* The process, or where to look in the job */
    const char *name;
    const char *user;
    char label[JOB_ID_SIZE];
};

struct top_query {
    enum sort_key sort;
    char filter[64];
    bool in_job; /* List the processes of `job`, not the jobs */
    struct job_key job;
};

/* Returns an array for the caller to free, or NULL. */
struct top_row *top_rows(const struct snapshot *snapshot, const struct top_query *query,
                         size_t *count);
