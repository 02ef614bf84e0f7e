/* The evidence for a cause, and the words for it. */
#pragma once

#include "model/job.h"
#include "model/reading.h"
#include "model/verdict.h"

enum channel {
    CHANNEL_UNKNOWN,
    CHANNEL_BRK,
    CHANNEL_MMAP,
    CHANNEL_MREMAP,
    CHANNEL_FILLING, /* Too little was mapped anew to hold it */
    CHANNEL_COUNT,
};

/* Where device memory rises, as far as PyTorch's pool tells. */
enum device_part { PART_UNKNOWN, PART_TENSORS, PART_OUTSIDE_POOL, PART_COUNT };

struct finding {
    enum cause cause;
    pid_t pid; /* Where to look; 0 for the node */
    char comm[COMM_SIZE];
    enum channel channel;
    enum device_part device_part;
    bool unmapped; /* Shared memory that no process maps */
    double span_seconds;
    double bytes;      /* What the cause added in that span */
    double count_from; /* Processes or threads */
    double count_to;

    enum limit_kind gauge_limit; /* LIMIT_NONE unless a gauge runs out before memory does */
    struct gauge gauge;
    bool gauge_is_estimate;
    pid_t gauge_pid;               /* 0 if it is no one process's */
    enum limit_kind fullest_limit; /* Of the gauges, whether it rises or not */
    struct gauge fullest;
    unsigned int unknown_limits; /* The set of those that could not be read */
};

#define SENTENCE_SIZE 384

struct finding_words {
    char evidence[SENTENCE_SIZE];
    char advice[SENTENCE_SIZE];
};

struct finding_words finding_in_words(const struct finding *finding);

/* A sentence that names them, or nothing for an empty set. Returns `out`. */
char *unknown_limits_in_words(char out[SENTENCE_SIZE], unsigned int unknown);

/* "the cgroup's limit (48.0 GiB)". Returns `out`. */
char *limit_in_words(char *out, size_t size, enum limit_kind kind, double bytes);
