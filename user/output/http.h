/* Serves /, /metrics and /healthz from the latest snapshot, on a thread of its own. */
#pragma once

#include "model/snapshot.h"
#include "output/listener.h"

struct http_options {
    struct listen_address address;
    const char *certificate_file; /* With the key, turns on TLS */
    const char *key_file;
    const char *token_file; /* Makes all but /healthz need a bearer token */
    double stale_seconds;   /* /healthz fails when the snapshot is older */
};

struct http;

/* Returns NULL, having logged why, on failure. */
struct http *http_new(const struct http_options *options);
void http_free(struct http *http);

/* Takes a reference. */
void http_publish(struct http *http, struct snapshot *snapshot);

/* "http://127.0.0.1:10174" */
const char *http_url(const struct http *http);
