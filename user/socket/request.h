/*
 * What a user asks the daemon: one line of JSON. The reply is a line with "accepted" or "refused",
 * and then what was asked for. Pure.
 */
#pragma once

#include <jansson.h>

#include "model/record.h"

#define DEFAULT_SOCKET "/run/memcreep/socket"
#define REQUEST_BYTES  2048

enum question { ASK_HELLO, ASK_TOP, ASK_REPORT, ASK_EXPLAIN, ASK_SYNC, ASK_COUNT };

/* Plain data, so that it can be handed to a helper. Zero, NAN or empty leaves a part out. */
struct request {
    enum question question;
    pid_t pid;

    long long id; /* These are for a report */
    char job[2 * JOB_ID_SIZE];
    double since_wall_seconds, until_wall_seconds;
    bool with_series, with_explanations;

    uint64_t start_ticks; /* And these for explain */
    double seconds;
    bool passive, may_end_early;
};

/* A new reference. */
json_t *request_to_json(const struct request *request);

/* False unless the text is a request whose every part has its type and is in its range. */
bool request_parse(struct request *request, const char *text, size_t size);
