/* What the HTTP server answers: /, /metrics and /healthz, from the latest snapshot. */
#pragma once

#include <microhttpd.h>
#include <pthread.h>

#include "model/snapshot.h"
#include "output/gzip_parts.h"

/* All but http_routes_publish() belongs to the server's thread. */
struct http_routes {
    double stale_seconds;
    const char *token; /* NULL if none is needed */

    pthread_mutex_t lock; /* Over `latest` */
    struct snapshot *latest;

    /* Each snapshot is rendered at most once each way, however many ask. */
    double rendered_boot_seconds;
    double rendered_bytes; /* Ever */
    struct rendering {
        struct MHD_Response *response;
        double mark; /* `rendered_bytes` once it had been made */
    } rendered[2];
    struct gzip_parts gzip;
};

void http_routes_init(struct http_routes *routes, double stale_seconds);
void http_routes_clear(struct http_routes *routes);

/* Takes a reference. */
void http_routes_publish(struct http_routes *routes, struct snapshot *snapshot);

bool http_routes_allow(const char *method);

/* Queues the reply. Sets `*body_mark` if that holds on to a rendering. */
enum MHD_Result http_routes_answer(struct http_routes *routes, struct MHD_Connection *connection,
                                   const char *method, const char *url, double *body_mark);
