/* The child process in which NVML runs. */
#include <unistd.h>

#include "cli/command.h"
#include "device/nvml.h"

static int run(const struct command *command, int argc, char **argv)
{
    int status = command_parse(command, NULL, 0, argc, argv, NULL);

    if (status != OPTIONS_PARSED)
        return status;

    /* Whatever the library prints must not mix with the answers. */
    int out = dup(STDOUT_FILENO);

    dup2(STDERR_FILENO, STDOUT_FILENO);
    return nvml_serve(STDIN_FILENO, out) ? STATUS_FAILED : STATUS_DONE;
}

const struct command nvml_helper_command = {.name = "nvml-helper", .run = run};
