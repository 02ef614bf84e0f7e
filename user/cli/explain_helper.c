/* The child in which `explain` reads its target. It answers with one line of JSON. */
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/child.h"
#include "cli/command.h"
#include "explain/explain.h"
#include "output/explanation.h"
#include "output/json.h"

static int run(const struct command *command, int argc, char **argv)
{
    struct explain_options settings = {.stop_fd = STDIN_FILENO};
    const struct command_option options[] = {
        {"pid", OPTION_PID, &settings.pid, "PID", "The process"},
        {"duration", OPTION_DURATION, &settings.seconds, "D", "For how long"},
        {"passive", OPTION_FLAG, &settings.passive, NULL, "No allocator probes"},
    };
    int status = command_parse(command, options, ARRAY_SIZE(options), argc, argv, NULL);
    char problem[256];

    if (status != OPTIONS_PARSED)
        return status;
    if (!settings.pid || settings.seconds <= 0)
        return command_misused(command, "this is run by memcreep explain");
    child_restrain_self();

    struct explanation *explanation = explain(&settings, problem, sizeof(problem));
    json_t *answer = explanation ? explanation_to_json(explanation)
                                 : json_pack("{so}", "problem", json_text(problem));

    explanation_free(explanation);
    status = json_print_line(stdout, answer) ? STATUS_FAILED : STATUS_DONE;
    /* A thread that is stuck on a dead file server would keep these open, and others waiting. */
    shutdown(STDOUT_FILENO, SHUT_WR);
    close(STDERR_FILENO);
    return status;
}

const struct command explain_helper_command = {.name = "explain-helper", .run = run};
