#include "output/http_routes.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "output/metrics.h"

#define PLAIN "text/plain; charset=utf-8"

static const char landing_page[] =
    "<!doctype html><html lang=en><meta charset=utf-8><title>memcreep</title>"
    "<h1>memcreep " MEMCREEP_VERSION "</h1><p>Memory growth on this node.</p>"
    "<ul><li><a href=\"metrics\">/metrics</a><li><a href=\"healthz\">/healthz</a></ul></html>\n";

static struct snapshot *latest_snapshot(struct http_routes *routes)
{
    pthread_mutex_lock(&routes->lock);

    struct snapshot *snapshot = snapshot_ref(routes->latest);

    pthread_mutex_unlock(&routes->lock);
    return snapshot;
}

void http_routes_publish(struct http_routes *routes, struct snapshot *snapshot)
{
    pthread_mutex_lock(&routes->lock);

    struct snapshot *previous = routes->latest;

    routes->latest = snapshot_ref(snapshot);
    pthread_mutex_unlock(&routes->lock);
    snapshot_unref(previous);
}

static enum MHD_Result reply(struct MHD_Connection *connection, unsigned int status,
                             const char *type, const char *text)
{
    struct MHD_Response *response =
        MHD_create_response_from_buffer(strlen(text), (void *)text, MHD_RESPMEM_PERSISTENT);

    if (!response)
        return MHD_NO;
    MHD_add_response_header(response, "Content-Type", type);
    if (status == MHD_HTTP_UNAUTHORIZED)
        MHD_add_response_header(response, "WWW-Authenticate", "Bearer");
    if (status == MHD_HTTP_METHOD_NOT_ALLOWED)
        MHD_add_response_header(response, "Allow", "GET, HEAD");

    enum MHD_Result result = MHD_queue_response(connection, status, response);

    MHD_destroy_response(response);
    return result;
}

static void forget_rendered(struct http_routes *routes)
{
    for (size_t i = 0; i < ARRAY_SIZE(routes->rendered); i++) {
        if (routes->rendered[i].response)
            MHD_destroy_response(routes->rendered[i].response);
        routes->rendered[i].response = NULL;
    }
}

static void render(struct http_routes *routes, const struct snapshot *snapshot, bool compressed)
{
    size_t size = 0;
    char *body = NULL;

    if (!compressed)
        body = metrics_render(snapshot, &size);
    else if (metrics_write(snapshot, gzip_parts_add, &routes->gzip))
        body = gzip_parts_finish(&routes->gzip, &size);

    struct MHD_Response *response =
        body ? MHD_create_response_from_buffer(size, body, MHD_RESPMEM_MUST_FREE) : NULL;

    if (!response) {
        free(body);
        return;
    }
    MHD_add_response_header(response, "Content-Type", METRICS_CONTENT_TYPE);
    MHD_add_response_header(response, "Vary", "Accept-Encoding");
    if (compressed)
        MHD_add_response_header(response, "Content-Encoding", "gzip");
    routes->rendered_bytes += (double)size;
    routes->rendered[compressed] = (struct rendering){response, routes->rendered_bytes};
}

static const char *header(struct MHD_Connection *connection, const char *name)
{
    return MHD_lookup_connection_value(connection, MHD_HEADER_KIND, name) ?: "";
}

static bool accepts_gzip(struct MHD_Connection *connection)
{
    const char *offer = strcasestr(header(connection, "Accept-Encoding"), "gzip");
    const char *weight = offer ? offer + 4 + strspn(offer + 4, " ;") : "";

    return offer && (!text_starts_with(weight, "q=") || strtod(weight + 2, NULL) > 0);
}

static enum MHD_Result serve_metrics(struct http_routes *routes, struct MHD_Connection *connection,
                                     double *body_mark)
{
    struct snapshot *snapshot = latest_snapshot(routes);
    bool compressed = accepts_gzip(connection);
    const struct rendering *rendering = &routes->rendered[compressed];

    if (snapshot && snapshot->boot_seconds != routes->rendered_boot_seconds) {
        forget_rendered(routes);
        routes->rendered_boot_seconds = snapshot->boot_seconds;
    }
    if (snapshot && !rendering->response)
        render(routes, snapshot, compressed);
    snapshot_unref(snapshot);
    if (!rendering->response)
        return reply(connection, MHD_HTTP_SERVICE_UNAVAILABLE, PLAIN, "no readings yet\n");
    *body_mark = rendering->mark;
    return MHD_queue_response(connection, MHD_HTTP_OK, rendering->response);
}

static enum MHD_Result serve_health(struct http_routes *routes, struct MHD_Connection *connection)
{
    struct snapshot *snapshot = latest_snapshot(routes);
    bool healthy = snapshot && snapshot->sources[SOURCE_PROC].state == SOURCE_UP &&
                   clock_boot_seconds() - snapshot->boot_seconds <= routes->stale_seconds;
    bool lost_devices = snapshot && snapshot->lost_devices;

    snapshot_unref(snapshot);
    if (lost_devices)
        return reply(connection, MHD_HTTP_SERVICE_UNAVAILABLE, PLAIN,
                     "access to the GPUs was lost; a restart brings it back\n");
    return healthy ? reply(connection, MHD_HTTP_OK, PLAIN, "ok\n")
                   : reply(connection, MHD_HTTP_SERVICE_UNAVAILABLE, PLAIN, "no recent tick\n");
}

/* Takes as long wherever the first difference is. */
static bool is_authorized(const struct http_routes *routes, struct MHD_Connection *connection)
{
    const char *offer = header(connection, "Authorization");

    if (!routes->token)
        return true;
    if (strlen(offer) < 7 || strncasecmp(offer, "Bearer ", 7) != 0)
        return false;
    offer += 7;

    size_t length = strlen(routes->token);
    size_t offered = strlen(offer);
    size_t difference = length ^ offered;

    for (size_t i = 0; i < offered; i++)
        difference |= (unsigned char)(offer[i] ^ routes->token[i % length]);
    return difference == 0;
}

bool http_routes_allow(const char *method)
{
    return strcmp(method, "GET") == 0 || strcmp(method, "HEAD") == 0;
}

enum MHD_Result http_routes_answer(struct http_routes *routes, struct MHD_Connection *connection,
                                   const char *method, const char *url, double *body_mark)
{
    if (!http_routes_allow(method))
        return reply(connection, MHD_HTTP_METHOD_NOT_ALLOWED, PLAIN, "only GET and HEAD\n");
    if (strcmp(url, "/healthz") == 0)
        return serve_health(routes, connection);
    if (!is_authorized(routes, connection))
        return reply(connection, MHD_HTTP_UNAUTHORIZED, PLAIN, "a bearer token is needed\n");
    if (strcmp(url, "/metrics") == 0)
        return serve_metrics(routes, connection, body_mark);
    if (strcmp(url, "/") == 0)
        return reply(connection, MHD_HTTP_OK, "text/html; charset=utf-8", landing_page);
    return reply(connection, MHD_HTTP_NOT_FOUND, PLAIN, "not found; try /metrics\n");
}

void http_routes_init(struct http_routes *routes, double stale_seconds)
{
    *routes = (struct http_routes){.stale_seconds = stale_seconds};
    pthread_mutex_init(&routes->lock, NULL);
}

void http_routes_clear(struct http_routes *routes)
{
    forget_rendered(routes);
    gzip_parts_clear(&routes->gzip);
    snapshot_unref(routes->latest);
}
