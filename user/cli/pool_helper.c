/* The child process that reads the pools of GPU memory in jobs. */
#include <unistd.h>

#include "base/child.h"
#include "cli/command.h"
#include "explain/pools/server.h"

static int run(const struct command *command, int argc, char **argv)
{
    bool probes = false;
    const struct command_option options[] = {
        {"probes", OPTION_FLAG, &probes, NULL, "Record out-of-memory errors too"},
    };
    int status = command_parse(command, options, ARRAY_SIZE(options), argc, argv, NULL);

    if (status != OPTIONS_PARSED)
        return status;
    child_restrain_self();
    pools_serve(STDIN_FILENO, probes);
    return STATUS_DONE;
}

const struct command pool_helper_command = {.name = "pool-helper", .run = run};
