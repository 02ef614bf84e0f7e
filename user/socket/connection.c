#include "socket/connection.h"

#include <errno.h>
#include <math.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/macros.h"
#include "output/json.h"
#include "socket/first_line.h"
#include "socket/replies.h"

#define READ_SECONDS   5
#define WRITE_SECONDS  10
#define REPORT_SECONDS 30

static void enter(struct connection *connection, enum connection_state state, double seconds)
{
    connection->state = state;
    connection->deadline_seconds = clock_boot_seconds() + seconds;
}

struct connection *connection_new(int fd)
{
    struct connection *connection = calloc(1, sizeof(*connection));

    if (!connection || peer_read(&connection->peer, fd)) {
        free(connection);
        close(fd);
        return NULL;
    }
    connection->fd = fd;
    enter(connection, READING, READ_SECONDS);
    return connection;
}

void connection_free(struct connection *connection)
{
    child_end(&connection->helper);
    run_release(connection->run);
    close(connection->fd);
    free(connection->output);
    free(connection);
}

struct pollfd connection_wait(const struct connection *connection)
{
    switch (connection->state) {
    case READING:
        return (struct pollfd){connection->fd, POLLIN, 0};
    case REPORTING:
        return (struct pollfd){connection->helper.socket, POLLIN, 0};
    case WRITING:
        return (struct pollfd){connection->fd, POLLOUT, 0};
    default:
        return (struct pollfd){connection->fd, connection->has_hung_up ? 0 : POLLRDHUP, 0};
    }
}

void connection_refuse(struct connection *connection, const char *reason, bool is_busy)
{
    first_line_send(connection->fd, json_pack("{ss sb}", "refused", reason, "busy", is_busy));
    connection->state = CLOSED;
}

static void accept_request(struct connection *connection, const struct services *services,
                           double wait_seconds)
{
    first_line_send(connection->fd, json_pack("{sb sb sf}", "accepted", true, "explains",
                                              services->queue && !connection->peer.is_confined,
                                              "wait_seconds", wait_seconds));
}

/* Takes over `text`, which may be NULL. */
static void reply(struct connection *connection, char *text)
{
    connection->output = text;
    connection->output_size = text ? strlen(text) : 0;
    enter(connection, text ? WRITING : CLOSED, WRITE_SECONDS);
}

static void reply_with_json(struct connection *connection, json_t *json)
{
    reply(connection, json_dumps(json, JSON_COMPACT));
    json_decref(json);
}

/* The same words for every process that is not theirs, whether there is one or not. */
static const char *reason_not_to_explain(const struct connection *connection,
                                         const struct services *services)
{
    if (!services->queue)
        return "its operator has not turned explaining on";
    if (connection->peer.is_confined)
        return "it explains nothing for a user inside a user namespace";
    if (connection->request.seconds > services->longest_seconds)
        return "--duration is longer than it allows";
    if (!peer_owns(&connection->peer, &connection->request, &services->root))
        return "it sees no such process of yours";
    return NULL;
}

static void start_explaining(struct connection *connection, const struct services *services)
{
    const struct request *request = &connection->request;
    const struct explain_options options = {.pid = request->pid,
                                            .start_ticks = request->start_ticks,
                                            .seconds = request->seconds,
                                            .may_end_early = request->may_end_early,
                                            .passive = request->passive || services->passive,
                                            .audience = AUDIENCE_VIEWER,
                                            .viewer = connection->peer.viewer};
    const char *reason = reason_not_to_explain(connection, services);
    double wait_seconds = 0;
    int err = reason ? 0
                     : queue_add(services->queue, &options, RUN_ASKED_FOR, &connection->run,
                                 &wait_seconds);

    if (reason || err) {
        connection_refuse(connection,
                          reason
                              ?: err == -EDQUOT ? "you have as many runs in its queue as it allows"
                                                : "its queue is full",
                          err);
        return;
    }
    accept_request(connection, services, wait_seconds);
    enter(connection, EXPLAINING, INFINITY);
}

void connection_start_report(struct connection *connection, const struct services *services)
{
    const struct report_order order = {connection->request, connection->peer.viewer.uid};

    if (child_start(&connection->helper, (const char *const[]){"report-helper", "--state-dir",
                                                               services->state_dir, NULL})) {
        connection_refuse(connection, "it could not start a process", true);
        return;
    }
    accept_request(connection, services, 0);
    child_send(connection->helper.socket, &order, sizeof(order), connection->fd);
    enter(connection, REPORTING, REPORT_SECONDS);
}

/* It makes the daemon list every process and write to the disk, so users cannot have it at will. */
static void hand_over_sync(struct connection *connection, const struct services *services)
{
    uid_t uid = connection->peer.viewer.uid;

    if (uid != 0 && uid != geteuid())
        connection_refuse(connection, "only root may have it catch up", false);
    else if (sync_queue_add(services->syncs, connection->fd))
        connection_refuse(connection, "too many wait for it", true);
    connection->state = CLOSED;
}

static void answer(struct connection *connection, const struct services *services)
{
    enum question question = connection->request.question;

    if (question == ASK_EXPLAIN) {
        start_explaining(connection, services);
    } else if (question == ASK_REPORT) {
        enter(connection, AWAITING_HELPER, REPORT_SECONDS);
    } else if (question == ASK_SYNC) {
        hand_over_sync(connection, services);
    } else if (question == ASK_TOP && services->snapshot) {
        accept_request(connection, services, 0);
        reply_with_json(connection,
                        reply_of_snapshot(services->snapshot, connection->peer.viewer.uid));
    } else {
        accept_request(connection, services, 0);
        connection->state = CLOSED;
    }
}

static void read_request(struct connection *connection, const struct services *services)
{
    ssize_t length = recv(connection->fd, connection->input + connection->input_size,
                          REQUEST_BYTES - connection->input_size, MSG_DONTWAIT);

    if (length < 0 && errno == EAGAIN)
        return;
    connection->input_size += (size_t)MAX(length, 0);

    const char *end = memchr(connection->input, '\n', connection->input_size);

    if (!end && length > 0 && connection->input_size < REQUEST_BYTES)
        return;
    if (end &&
        request_parse(&connection->request, connection->input, (size_t)(end - connection->input)))
        answer(connection, services);
    else
        connection_refuse(connection, "it does not understand the request", false);
}

static void follow_run(struct connection *connection)
{
    struct run *run = connection->run;

    if (connection->has_hung_up)
        run_stop_early(run);
    if (!run_is_over(run))
        return;
    if (run_answer(run))
        reply(connection, strdup(run_answer(run)));
    else
        reply_with_json(connection, json_pack("{so}", "problem", json_text(run_problem(run))));
    run_release(run);
    connection->run = NULL;
}

static void write_reply(struct connection *connection)
{
    ssize_t length =
        send(connection->fd, connection->output + connection->written,
             connection->output_size - connection->written, MSG_DONTWAIT | MSG_NOSIGNAL);

    connection->written += (size_t)MAX(length, 0);
    if (connection->written == connection->output_size || (length < 0 && errno != EAGAIN))
        connection->state = CLOSED;
}

void connection_step(struct connection *connection, const struct services *services, short events)
{
    connection->has_hung_up |= events & POLLRDHUP;
    if (events & (POLLHUP | POLLERR) || clock_boot_seconds() > connection->deadline_seconds ||
        (connection->state == REPORTING && events))
        connection->state = CLOSED;
    else if (connection->state == READING && events)
        read_request(connection, services);
    else if (connection->state == EXPLAINING)
        follow_run(connection);
    else if (connection->state == WRITING && events)
        write_reply(connection);
}
