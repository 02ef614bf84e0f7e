/*
 * Names the code whose memory stays in a process and its descendants, and what holds it. This
 * parses memory and files that cannot be trusted, and changes its own rights while it opens them:
 * run it in a helper process, which has no threads yet.
 */
#pragma once

#include <stdbool.h>

#include "model/explanation.h"

struct explain_options {
    pid_t pid;
    double seconds;
    bool passive; /* No allocator probes */
    int stop_fd;  /* When this can be read, the run ends early; -1 for none */
};

/* The caller frees the result. NULL on failure, which `problem` then describes. */
struct explanation *explain(const struct explain_options *options, char *problem, size_t size);
