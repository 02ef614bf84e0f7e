/* A stretch of growth or risk in one job, or a kill or an error that came without one. */
#pragma once

#include "model/finding.h"
#include "model/gpu_oom.h"

/* How long a job may take to exit, from the first memory that it lets go of. */
#define EXIT_SECONDS 10

enum outcome {
    OUTCOME_ONGOING,
    OUTCOME_STOPPED,
    OUTCOME_EXITED,
    OUTCOME_OOM_KILLED,
    OUTCOME_COUNT
};

struct episode {
    struct job_key job;
    double detected_boot_seconds; /* With the job, this identifies it within one boot */
    struct job_description description;
    pid_t pid; /* The one that grows or was killed */
    char comm[COMM_SIZE];
    struct verdict verdict;   /* As it last stood while growing or at risk */
    char device[DEVICE_SIZE]; /* Empty for the host */
    enum limit_kind limit_kind;
    double bytes;
    struct finding_words words;
    double since_wall_seconds;
    double detected_wall_seconds;
    double warned_wall_seconds; /* When it first was at risk; NAN if never */
    double seen_wall_seconds;   /* When it was last seen growing or at risk */
    double ended_wall_seconds;  /* NAN while ongoing */
    enum outcome outcome;
    struct gpu_oom gpu_oom;
    bool explained; /* The history has an explanation of it */
};

/* Its job went while nothing was watching, so its end is only when it was last seen. */
bool episode_ended_unseen(const struct episode *episode);

extern const char *const outcome_names[OUTCOME_COUNT];
