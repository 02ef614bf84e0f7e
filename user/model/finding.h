/* The evidence for a cause, and the words for it. */
#pragma once

#include "model/job.h"
#include "model/reading.h"
#include "model/verdict.h"

enum channel { CHANNEL_UNKNOWN, CHANNEL_BRK, CHANNEL_MMAP };

struct finding {
    enum cause cause;
    pid_t pid; /* Where to look; 0 for the node */
    char comm[COMM_SIZE];
    enum channel channel;
    bool unmapped; /* Shared memory that no process maps */
    double span_seconds;
    double bytes;      /* What the cause added in that span */
    double count_from; /* Processes or threads */
    double count_to;
};

#define SENTENCE_SIZE 256

struct finding_words {
    char evidence[SENTENCE_SIZE];
    char advice[SENTENCE_SIZE];
};

struct finding_words finding_in_words(const struct finding *finding);

/* "the cgroup's limit (48.0 GiB)". Returns `out`. */
char *limit_in_words(char *out, size_t size, enum limit_kind kind, double bytes);
