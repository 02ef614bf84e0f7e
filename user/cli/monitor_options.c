#include "cli/monitor_options.h"

#include "host/proc.h"

struct monitor_options monitor_options_default(double interval_seconds,
                                               struct detector_options detector)
{
    return (struct monitor_options){
        .interval_seconds = interval_seconds,
        .detector = detector,
        .max_series = MONITOR_MAX_SERIES,
        .max_processes = MONITOR_MAX_PROCESSES,
    };
}

int monitor_options_check(const struct command *command, const struct monitor_options *options)
{
    if (options->interval_seconds < 0.01 || options->interval_seconds > 3600)
        return command_misused(command, "--interval must be from 10ms to 1h");
    if (options->root_pid && !proc_check_target(options->root_pid))
        return STATUS_FAILED;
    return OPTIONS_PARSED;
}
