/*
 * Names the code whose memory stays in a process and its descendants, and what holds it. This
 * parses memory and files that cannot be trusted, and changes its own rights while it opens them:
 * run it in a helper process, which has no threads yet.
 */
#pragma once

#include "explain/capture/capture.h"

/* The caller frees the result. NULL on failure, which `problem` then describes. */
struct explanation *explain(const struct explain_options *options, struct explain_sockets sockets,
                            char *problem, size_t size);
