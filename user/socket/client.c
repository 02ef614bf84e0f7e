#include "socket/client.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/log.h"
#include "base/text.h"
#include "host/proc.h"
#include "socket/address.h"
#include "socket/first_line.h"
#include "socket/replies.h"

#define PATIENCE_SECONDS        5
#define REPORT_PATIENCE_SECONDS 35

static void send_request(int fd, const struct request *request)
{
    json_t *json = request_to_json(request);
    char line[REQUEST_BYTES];
    size_t size = MIN(json_dumpb(json, line, sizeof(line) - 1, 0), sizeof(line) - 1);

    json_decref(json);
    line[size] = '\n';
    /* A daemon that has hung up has said why. */
    send(fd, line, size + 1, MSG_NOSIGNAL);
}

/* Returns the socket once the daemon has accepted, or else -1. */
static int ask(struct client *client, const struct request *request)
{
    int fd = address_connect(client->path, request->question == ASK_REPORT ? REPORT_PATIENCE_SECONDS
                                                                           : PATIENCE_SECONDS);

    *client = (struct client){.path = client->path};
    if (fd < 0) {
        client->is_absent = fd == -ENOENT || fd == -ECONNREFUSED;
        text_format(client->problem, PROBLEM_SIZE, "no daemon answers on %s: %s", client->path,
                    strerror(-fd));
        return -1;
    }
    send_request(fd, request);

    json_t *first = first_line_read(fd);
    bool is_accepted = json_is_true(json_object_get(first, "accepted"));

    client->has_answered = true;
    client->is_busy = json_is_true(json_object_get(first, "busy"));
    client->explains = json_is_true(json_object_get(first, "explains"));
    client->wait_seconds = json_number_value(json_object_get(first, "wait_seconds"));
    text_format(
        client->problem, PROBLEM_SIZE, "the daemon %s: %s", is_accepted ? "failed" : "declined",
        json_string_value(json_object_get(first, "refused")) ?: "its answer did not come in full");
    json_decref(first);
    if (is_accepted)
        return fd;
    close(fd);
    return -1;
}

/* What follows the first line, or NULL. */
static FILE *ask_for_lines(struct client *client, const struct request *request)
{
    int fd = ask(client, request);
    FILE *lines = fd < 0 ? NULL : fdopen(fd, "r");

    if (fd >= 0 && !lines)
        close(fd);
    return lines;
}

bool client_daemon_explains(const char *path)
{
    struct client client = {.path = path};
    int fd = ask(&client, &(struct request){.question = ASK_HELLO});

    if (fd >= 0)
        close(fd);
    return client.explains;
}

void client_sync(const char *path)
{
    struct client client = {.path = path};
    int fd = ask(&client, &(struct request){.question = ASK_SYNC});

    if (fd >= 0)
        close(fd);
    else if (!client.is_absent)
        log_warning("the last few seconds may be missing, since %s", client.problem);
}

bool client_report(struct client *client, const struct request *request, record_visitor *visit,
                   void *context)
{
    FILE *lines = ask_for_lines(client, request);
    struct record record;
    json_t *json = NULL;

    if (!lines)
        return false;
    while ((json = json_loadf(lines, JSON_DISABLE_EOF_CHECK, NULL)) &&
           json_object_get(json, "id")) {
        record_from_reply(&record, json);
        visit(context, &record);
        json_decref(json);
    }

    bool is_done = json_is_true(json_object_get(json, "done"));
    const char *problem = json_string_value(json_object_get(json, "problem"));

    if (problem)
        text_copy(client->problem, PROBLEM_SIZE, problem);
    json_decref(json);
    fclose(lines);
    return is_done;
}

struct snapshot *client_top(struct client *client, const struct snapshot *previous)
{
    FILE *lines = ask_for_lines(client, &(struct request){.question = ASK_TOP});
    json_t *json = lines ? json_loadf(lines, JSON_DISABLE_EOF_CHECK, NULL) : NULL;
    struct snapshot *snapshot = json ? snapshot_from_reply(json, previous) : NULL;

    json_decref(json);
    if (lines)
        fclose(lines);
    return snapshot;
}

bool client_start_explaining(const char *path, struct launcher *launcher)
{
    struct explain_options *options = &launcher->options;
    struct client client = {.path = path ?: DEFAULT_SOCKET};
    struct proc_stat stat = {0};
    int fd = -1;

    if (!proc_check_target(options->pid))
        return false;
    proc_read_stat(options->pid, &stat);
    options->start_ticks = stat.start_ticks;
    if (path || !proc_may_inspect_others())
        fd = ask(&client,
                 &(struct request){ASK_EXPLAIN, options->pid, .start_ticks = options->start_ticks,
                                   .seconds = options->seconds, .passive = options->passive,
                                   .may_end_early = options->may_end_early});
    if (fd >= 0) {
        launcher_await(launcher, fd, client.wait_seconds);
        return true;
    }
    if (client.is_busy) {
        log_error("%s; try again later", client.problem);
        return false;
    }
    if (path || client.has_answered)
        log_info("%s; going on without it", client.problem);
    launcher_start(launcher);
    return true;
}
