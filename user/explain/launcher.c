#include "explain/launcher.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"

#define OVERTIME_SECONDS 120 /* For reading symbols and walking heaps, after the run */

static void prepare(struct launcher *launcher)
{
    launcher->helper.socket = launcher->lender_fd = -1;
    launcher->start_boot_seconds = clock_boot_seconds();
    launcher->stream = open_memstream(&launcher->text, &launcher->size);
    launcher->err = launcher->stream ? 0 : -ENOMEM;
}

static int start_helper(struct launcher *launcher)
{
    const struct explain_options *options = &launcher->options;
    char pid[32], start[48], seconds[48], audience[64];
    const char *args[10] = {
        "explain-helper", text_format(pid, sizeof(pid), "--pid=%d", options->pid),
        text_format(start, sizeof(start), "--start-ticks=%lu", options->start_ticks),
        text_format(seconds, sizeof(seconds), "--duration=%.3f", options->seconds),
        text_format(audience, sizeof(audience), "--audience=%u:%u:%u", options->audience,
                    options->viewer.uid, options->viewer.gid)};
    size_t count = 5;

    if (options->may_end_early)
        args[count++] = "--may-end-early";
    if (options->passive)
        args[count++] = "--passive";
    if (options->is_frugal)
        args[count++] = "--frugal";
    if (options->borrows_memory)
        args[count] = "--borrow-memory";
    return child_start(&launcher->helper, args);
}

static int offer_memory(struct launcher *launcher)
{
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
        return -errno;

    bool sent = child_send(launcher->helper.socket, "", 1, ends[1]);

    close(ends[1]);
    launcher->lender_fd = ends[0];
    return sent ? 0 : -EPIPE;
}

static void stop_lending(struct launcher *launcher)
{
    if (launcher->stream && launcher->lender_fd >= 0)
        close(launcher->lender_fd);
    launcher->lender_fd = -1;
}

static void lend_memory(struct launcher *launcher)
{
    char path[32];
    pid_t tid;

    if (recv(launcher->lender_fd, &tid, sizeof(tid), MSG_DONTWAIT) != sizeof(tid)) {
        stop_lending(launcher);
        return;
    }

    int fd = open(text_format(path, sizeof(path), "/proc/%d/mem", tid), O_RDONLY | O_CLOEXEC);

    child_send(launcher->lender_fd, &tid, sizeof(tid), fd);
    if (fd >= 0)
        close(fd);
}

void launcher_start(struct launcher *launcher)
{
    prepare(launcher);
    launcher->err = launcher->err ?: start_helper(launcher);
    if (!launcher->err && launcher->options.borrows_memory)
        launcher->err = offer_memory(launcher);
}

void launcher_await(struct launcher *launcher, int socket, double wait_seconds)
{
    prepare(launcher);
    launcher->helper.socket = socket;
    launcher->is_remote = true;
    launcher->start_boot_seconds += wait_seconds;
}

bool launcher_wait(struct launcher *launcher, int milliseconds)
{
    struct pollfd waits[] = {{launcher->helper.socket, POLLIN, 0},
                             {launcher->lender_fd, POLLIN, 0}};
    char chunk[16384];

    if (launcher->err)
        return false;
    poll(waits, ARRAY_SIZE(waits), milliseconds);
    if (waits[1].revents)
        lend_memory(launcher);
    if (waits[0].revents) {
        ssize_t length = read(launcher->helper.socket, chunk, sizeof(chunk));

        if (length <= 0)
            return false;
        if (!fwrite(chunk, (size_t)length, 1, launcher->stream) || fflush(launcher->stream))
            launcher->err = -ENOMEM;
        else if (launcher->size > launcher->max_answer_bytes)
            launcher->err = -EFBIG;
    } else if (!launcher->is_remote && clock_boot_seconds() - launcher->start_boot_seconds >
                                           launcher->options.seconds + OVERTIME_SECONDS) {
        launcher->err = -ETIMEDOUT;
    }
    return !launcher->err;
}

void launcher_stop_early(struct launcher *launcher)
{
    shutdown(launcher->helper.socket, SHUT_WR);
}

json_t *launcher_answer(struct launcher *launcher)
{
    int status = child_end(&launcher->helper), err = launcher->err;
    json_t *json = err || !launcher->size ? NULL : json_loads(launcher->text, 0, NULL);
    const char *problem = json_string_value(json_object_get(json, "problem"));

    if (json_object_get(json, "sites"))
        return json;
    if (problem)
        text_copy(launcher->problem, PROBLEM_SIZE, problem);
    else
        text_format(launcher->problem, PROBLEM_SIZE,
                    "the %s that reads process %d failed (%s); the process itself is unharmed",
                    launcher->is_remote ? "daemon" : "helper", launcher->options.pid,
                    err == -ETIMEDOUT     ? "it took too long"
                    : err                 ? strerror(-err)
                    : WIFSIGNALED(status) ? strsignal(WTERMSIG(status))
                                          : "no answer");
    json_decref(json);
    return NULL;
}

void launcher_end(struct launcher *launcher)
{
    if (launcher->is_remote)
        close(launcher->helper.socket);
    child_end(&launcher->helper);
    stop_lending(launcher);
    if (launcher->stream)
        fclose(launcher->stream);
    free(launcher->text);
    *launcher = (struct launcher){0};
}
