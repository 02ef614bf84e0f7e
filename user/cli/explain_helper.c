/* The child in which `explain` reads its target. It answers with one line of JSON. */
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/child.h"
#include "cli/command.h"
#include "explain/explain.h"
#include "output/explanation.h"
#include "output/json.h"

/* Three numbers with colons between: the audience, and the viewer's user and group. */
static void take_audience(struct explain_options *settings, const char *text)
{
    unsigned long numbers[3] = {0};
    char *end = (char *)text;

    for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
        numbers[i] = strtoul(end + (*end == ':'), &end, 10);
    settings->audience = (enum audience)numbers[0];
    settings->viewer = (struct viewer){(uid_t)numbers[1], (gid_t)numbers[2]};
}

static int run(const struct command *command, int argc, char **argv)
{
    struct explain_options settings = {0};
    struct explain_sockets sockets = {STDIN_FILENO, -1};
    const char *start_ticks = "0", *audience = "0";
    const struct command_option options[] = {
        {"pid", OPTION_PID, &settings.pid, "PID", "The process"},
        {"start-ticks", OPTION_TEXT, &start_ticks, "N", "When it started"},
        {"duration", OPTION_DURATION, &settings.seconds, "D", "For how long"},
        {"audience", OPTION_TEXT, &audience, "N:UID:GID", "For whom"},
        {"may-end-early", OPTION_FLAG, &settings.may_end_early, NULL, "Once it is settled"},
        {"passive", OPTION_FLAG, &settings.passive, NULL, "No allocator probes"},
        {"frugal", OPTION_FLAG, &settings.is_frugal, NULL, "Use less memory, and more time"},
        {"borrow-memory", OPTION_FLAG, &settings.borrows_memory, NULL, "The launcher opens it"},
    };
    int status = command_parse(command, options, ARRAY_SIZE(options), argc, argv, NULL);
    char problem[512];

    if (status != OPTIONS_PARSED)
        return status;
    if (!settings.pid || settings.seconds <= 0)
        return command_misused(command, "this is run by memcreep explain");
    child_restrain_self();
    settings.start_ticks = strtoull(start_ticks, NULL, 10);
    take_audience(&settings, audience);
    if (settings.borrows_memory)
        child_receive(STDIN_FILENO, &(char){0}, 1, &sockets.lender_fd);

    struct explanation *explanation = explain(&settings, sockets, problem, sizeof(problem));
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
