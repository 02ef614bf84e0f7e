/*
 * The child in which the daemon reads one user's episodes, and writes them straight to that user:
 * a line each, and then one with "done". A slow reader then holds up nothing but this process.
 */
#include <stdio.h>
#include <unistd.h>

#include "cli/command.h"
#include "output/json.h"
#include "socket/connection.h"
#include "socket/replies.h"
#include "store/reader.h"

struct sending {
    FILE *out;
    struct report_order order;
};

static void send_record(void *context, const struct record *record)
{
    const struct sending *sending = context;

    json_print_line(sending->out, reply_of_record(record, sending->order.uid,
                                                  sending->order.request.with_explanations));
}

static int run(const struct command *command, int argc, char **argv)
{
    const char *state_dir = DEFAULT_STATE_DIR;
    const struct command_option options[] = {
        {"state-dir", OPTION_TEXT, &state_dir, "DIR", "The daemon's"},
    };
    int status = command_parse(command, options, ARRAY_SIZE(options), argc, argv, NULL), fd;
    struct sending sending;
    const struct request *request = &sending.order.request;
    char problem[HISTORY_PROBLEM_SIZE];

    if (status != OPTIONS_PARSED)
        return status;
    child_restrain_self();
    if (!child_receive(STDIN_FILENO, &sending.order, sizeof(sending.order), &fd) ||
        !(sending.out = fdopen(fd, "w")))
        return command_misused(command, "this is run by memcreep daemon");

    const struct record_filter filter = {request->id,
                                         *request->job ? request->job : NULL,
                                         request->pid,
                                         request->since_wall_seconds,
                                         request->until_wall_seconds,
                                         sending.order.uid};
    bool is_read =
        history_visit(state_dir, &filter, request->with_series, send_record, &sending, problem);

    json_print_line(sending.out, is_read ? json_pack("{sb}", "done", true)
                                         : json_pack("{so}", "problem", json_text(problem)));
    return fclose(sending.out) || !is_read ? STATUS_FAILED : STATUS_DONE;
}

const struct command report_helper_command = {.name = "report-helper", .run = run};
