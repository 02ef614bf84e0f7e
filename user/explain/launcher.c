#include "explain/launcher.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "host/proc.h"

#define OVERTIME_SECONDS 120 /* For reading symbols and walking heaps, after the run */

static void log_failure(const struct launcher *launcher, const char *reason)
{
    log_error("the helper that reads process %d failed (%s); the process itself is unharmed",
              launcher->pid, reason);
}

bool launcher_start(struct launcher *launcher)
{
    char pid[16], seconds[32];
    const char *const args[] = {"explain-helper",
                                "--pid",
                                text_format(pid, sizeof(pid), "%d", launcher->pid),
                                "--duration",
                                text_format(seconds, sizeof(seconds), "%.3f", launcher->seconds),
                                launcher->passive ? "--passive" : NULL,
                                NULL};

    if (!proc_check_target(launcher->pid))
        return false;
    launcher->start_boot_seconds = clock_boot_seconds();
    launcher->stream = open_memstream(&launcher->text, &launcher->size);
    launcher->err = launcher->stream ? child_start(&launcher->helper, args) : -ENOMEM;
    if (launcher->err)
        log_failure(launcher, strerror(-launcher->err));
    return !launcher->err;
}

bool launcher_wait(struct launcher *launcher, int milliseconds)
{
    char chunk[16384];

    if (poll(&(struct pollfd){launcher->helper.socket, POLLIN, 0}, 1, milliseconds) > 0) {
        ssize_t length = read(launcher->helper.socket, chunk, sizeof(chunk));

        if (length <= 0)
            return false;
        if (!fwrite(chunk, (size_t)length, 1, launcher->stream) || fflush(launcher->stream))
            launcher->err = -ENOMEM;
        else if (launcher->size > launcher->max_answer_bytes)
            launcher->err = -EFBIG;
    } else if (clock_boot_seconds() - launcher->start_boot_seconds >
               launcher->seconds + OVERTIME_SECONDS) {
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

    if (json && !problem)
        return json;
    if (problem)
        log_error("%s", problem);
    else
        log_failure(launcher, err == -ETIMEDOUT     ? "it took too long"
                              : err                 ? strerror(-err)
                              : WIFSIGNALED(status) ? strsignal(WTERMSIG(status))
                                                    : "no answer");
    json_decref(json);
    return NULL;
}

void launcher_end(struct launcher *launcher)
{
    child_end(&launcher->helper);
    if (launcher->stream)
        fclose(launcher->stream);
    free(launcher->text);
    *launcher = (struct launcher){0};
}
