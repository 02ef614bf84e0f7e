#include "output/http.h"

#include <errno.h>
#include <microhttpd.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "output/gzip.h"
#include "output/metrics.h"

#define MAX_CONNECTIONS      512
#define MAX_REQUEST_BYTES    (8 * KIB)
#define IDLE_TIMEOUT_SECONDS 10
#define MAX_SECRET_BYTES     (64 * KIB)
#define PLAIN                "text/plain; charset=utf-8"

static const char landing_page[] =
    "<!doctype html><html lang=en><meta charset=utf-8><title>memcreep</title>"
    "<h1>memcreep " MEMCREEP_VERSION "</h1><p>Memory growth on this node.</p>"
    "<ul><li><a href=\"metrics\">/metrics</a><li><a href=\"healthz\">/healthz</a></ul></html>\n";

struct http {
    struct MHD_Daemon *server;
    char url[160];
    double stale_seconds;
    char *certificate;
    char *key;
    char *token;

    pthread_mutex_t lock; /* Over `latest` */
    struct snapshot *latest;

    /* The server's thread renders each snapshot at most once each way, however many ask. */
    double rendered_boot_seconds;
    struct MHD_Response *rendered[2];
};

static struct snapshot *latest_snapshot(struct http *http)
{
    pthread_mutex_lock(&http->lock);

    struct snapshot *snapshot = snapshot_ref(http->latest);

    pthread_mutex_unlock(&http->lock);
    return snapshot;
}

void http_publish(struct http *http, struct snapshot *snapshot)
{
    pthread_mutex_lock(&http->lock);

    struct snapshot *previous = http->latest;

    http->latest = snapshot_ref(snapshot);
    pthread_mutex_unlock(&http->lock);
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

static void forget_rendered(struct http *http)
{
    for (size_t i = 0; i < ARRAY_SIZE(http->rendered); i++) {
        if (http->rendered[i])
            MHD_destroy_response(http->rendered[i]);
        http->rendered[i] = NULL;
    }
}

static struct MHD_Response *render(const struct snapshot *snapshot, bool compressed)
{
    size_t size = 0;
    char *body = metrics_render(snapshot, &size);

    if (body && compressed) {
        char *plain = body;

        body = gzip_compress(plain, &size);
        free(plain);
    }

    struct MHD_Response *response =
        body ? MHD_create_response_from_buffer(size, body, MHD_RESPMEM_MUST_FREE) : NULL;

    if (!response) {
        free(body);
        return NULL;
    }
    MHD_add_response_header(response, "Content-Type", METRICS_CONTENT_TYPE);
    MHD_add_response_header(response, "Vary", "Accept-Encoding");
    if (compressed)
        MHD_add_response_header(response, "Content-Encoding", "gzip");
    return response;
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

static enum MHD_Result serve_metrics(struct http *http, struct MHD_Connection *connection)
{
    struct snapshot *snapshot = latest_snapshot(http);
    bool compressed = accepts_gzip(connection);

    if (snapshot && snapshot->boot_seconds != http->rendered_boot_seconds) {
        forget_rendered(http);
        http->rendered_boot_seconds = snapshot->boot_seconds;
    }
    if (snapshot && !http->rendered[compressed])
        http->rendered[compressed] = render(snapshot, compressed);
    snapshot_unref(snapshot);
    if (!http->rendered[compressed])
        return reply(connection, MHD_HTTP_SERVICE_UNAVAILABLE, PLAIN, "no readings yet\n");
    return MHD_queue_response(connection, MHD_HTTP_OK, http->rendered[compressed]);
}

static enum MHD_Result serve_health(struct http *http, struct MHD_Connection *connection)
{
    struct snapshot *snapshot = latest_snapshot(http);
    bool healthy = snapshot && snapshot->sources[SOURCE_PROC].state == SOURCE_UP &&
                   clock_boot_seconds() - snapshot->boot_seconds <= http->stale_seconds;
    bool lost_devices = snapshot && snapshot->lost_devices;

    snapshot_unref(snapshot);
    if (lost_devices)
        return reply(connection, MHD_HTTP_SERVICE_UNAVAILABLE, PLAIN,
                     "access to the GPUs was lost; a restart brings it back\n");
    return healthy ? reply(connection, MHD_HTTP_OK, PLAIN, "ok\n")
                   : reply(connection, MHD_HTTP_SERVICE_UNAVAILABLE, PLAIN, "no recent tick\n");
}

/* Takes as long wherever the first difference is. */
static bool is_authorized(const struct http *http, struct MHD_Connection *connection)
{
    const char *offer = header(connection, "Authorization");

    if (!http->token)
        return true;
    if (strlen(offer) < 7 || strncasecmp(offer, "Bearer ", 7) != 0)
        return false;
    offer += 7;

    size_t length = strlen(http->token);
    size_t offered = strlen(offer);
    size_t difference = length ^ offered;

    for (size_t i = 0; i < offered; i++)
        difference |= (unsigned char)(offer[i] ^ http->token[i % length]);
    return difference == 0;
}

static enum MHD_Result serve(void *context, struct MHD_Connection *connection, const char *url,
                             const char *method, const char *version, const char *body,
                             size_t *body_size, void **request)
{
    struct http *http = context;

    (void)version;
    (void)body;
    if (strcmp(method, "GET") != 0 && strcmp(method, "HEAD") != 0)
        return reply(connection, MHD_HTTP_METHOD_NOT_ALLOWED, PLAIN, "only GET and HEAD\n");
    /* Answering at the first call, with only the headers read, would close the connection. */
    if (!*request) {
        *request = http;
        return MHD_YES;
    }
    if (*body_size)
        return MHD_NO;
    if (strcmp(url, "/healthz") == 0)
        return serve_health(http, connection);
    if (!is_authorized(http, connection))
        return reply(connection, MHD_HTTP_UNAUTHORIZED, PLAIN, "a bearer token is needed\n");
    if (strcmp(url, "/metrics") == 0)
        return serve_metrics(http, connection);
    if (strcmp(url, "/") == 0)
        return reply(connection, MHD_HTTP_OK, "text/html; charset=utf-8", landing_page);
    return reply(connection, MHD_HTTP_NOT_FOUND, PLAIN, "not found; try /metrics\n");
}

/* Leaves `*text` NULL if there is no path. Drops white space from the end. */
static bool read_secret(const char *path, char **text)
{
    if (!path)
        return true;
    *text = malloc(MAX_SECRET_BYTES);

    ssize_t length = *text ? file_read(*text, MAX_SECRET_BYTES, "%s", path) : -ENOMEM;

    while (length > 0 && strchr(" \t\r\n", (*text)[length - 1]))
        (*text)[--length] = '\0';
    if (length > 0 && **text)
        return true;
    log_error("cannot use %s: %s", path, length < 0 ? strerror((int)-length) : "it is empty");
    return false;
}

static bool start(struct http *http, const struct http_options *options)
{
    bool tls = http->certificate;
    struct listener listener;

    if (!listener_open(&listener, &options->address))
        return false;

    struct MHD_OptionItem items[] = {
        {MHD_OPTION_LISTEN_SOCKET, listener.fd, NULL},
        {MHD_OPTION_CONNECTION_LIMIT, MAX_CONNECTIONS, NULL},
        {MHD_OPTION_CONNECTION_MEMORY_LIMIT, 2 * MAX_REQUEST_BYTES, NULL},
        {MHD_OPTION_CONNECTION_TIMEOUT, IDLE_TIMEOUT_SECONDS, NULL},
        {tls ? MHD_OPTION_HTTPS_MEM_CERT : MHD_OPTION_END, 0, http->certificate},
        {MHD_OPTION_HTTPS_MEM_KEY, 0, http->key},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1"},
        {MHD_OPTION_END, 0, NULL},
    };

    http->server =
        MHD_start_daemon(MHD_USE_EPOLL_INTERNAL_THREAD | MHD_USE_ITC | (tls ? MHD_USE_TLS : 0), 0,
                         NULL, NULL, serve, http, MHD_OPTION_ARRAY, items, MHD_OPTION_END);
    if (!http->server) {
        log_error("cannot start the server%s",
                  tls ? "; are --tls-cert and --tls-key a matching pair, in PEM?" : "");
        return false;
    }
    text_format(http->url, sizeof(http->url), "http%s://%s", tls ? "s" : "", listener.address);
    if (!listener.loopback && !http->token)
        log_warning("anyone who can reach %s can read job and user names; see --token-file",
                    http->url);
    else if (!listener.loopback && !tls)
        log_warning("the token crosses the network in the clear; see --tls-cert");
    return true;
}

struct http *http_new(const struct http_options *options)
{
    struct http *http = calloc(1, sizeof(*http));

    if (!http) {
        log_error("out of memory");
        return NULL;
    }
    http->stale_seconds = options->stale_seconds;
    pthread_mutex_init(&http->lock, NULL);
    if (read_secret(options->certificate_file, &http->certificate) &&
        read_secret(options->key_file, &http->key) &&
        read_secret(options->token_file, &http->token) && start(http, options))
        return http;
    http_free(http);
    return NULL;
}

void http_free(struct http *http)
{
    if (!http)
        return;
    if (http->server)
        MHD_stop_daemon(http->server);
    forget_rendered(http);
    snapshot_unref(http->latest);
    free(http->certificate);
    free(http->key);
    free(http->token);
    free(http);
}

const char *http_url(const struct http *http)
{
    return http->url;
}
