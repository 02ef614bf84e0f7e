/* The options that daemon, watch and top share. */
#pragma once

#include "cli/command.h"
#include "monitor/monitor.h"

/* clang-format off */
#define JUDGING_OPTIONS(monitor, default_interval, default_span, default_growth) \
    {"interval", OPTION_DURATION, &(monitor).interval_seconds, "D",              \
     "Time between samples (" default_interval ")"},                             \
    {"min-span", OPTION_DURATION, &(monitor).detector.min_span_seconds, "D",     \
     "The shortest growth that counts (" default_span ")"},                      \
    {"min-growth", OPTION_SIZE, &(monitor).detector.min_growth_bytes, "SIZE",    \
     "The smallest growth that counts (" default_growth ")"}

#define ONLY_PID_OPTION(monitor)                                                 \
    {"only-pid", OPTION_PID, &(monitor).root_pid, "PID",                         \
     "See only this process and its descendants"}

#define ON_RISK_OPTIONS(on_risk)                                                 \
    {"on-risk", OPTION_TEXT, &(on_risk).command, "COMMAND",                      \
     "Run this when a job is about to reach a limit"},                           \
    {"on-risk-timeout", OPTION_DURATION, &(on_risk).timeout_seconds, "D",        \
     "Kill it after this long (60s)"}
#define ON_RISK_DEFAULTS {.timeout_seconds = 60}
/* clang-format on */

struct monitor_options monitor_options_default(double interval_seconds,
                                               struct detector_options detector);

/* Checks the interval and the root. Returns OPTIONS_PARSED, or the exit status after an error. */
int monitor_options_check(const struct command *command, const struct monitor_options *options);
