/* The child process that parses jobs' executables, libraries and debug information. */
#include "base/child.h"
#include "cli/command.h"
#include "explain/native/server.h"

static int run(const struct command *command, int argc, char **argv)
{
    int status = command_parse(command, NULL, 0, argc, argv, NULL);

    if (status != OPTIONS_PARSED)
        return status;
    child_restrain_self();
    parser_serve();
}

const struct command parser_helper_command = {.name = "parser-helper", .run = run};
