#include "cli/command.h"

#include <errno.h>
#include <getopt.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/output_file.h"
#include "base/text.h"
#include "base/units.h"

#define MAX_OPTIONS  32
#define FIRST_OPTION 256 /* Above every short option */

int command_misused(const struct command *command, const char *format, ...)
{
    char message[512];

    TEXT_FORMAT_ARGUMENTS(message, sizeof(message), format);
    log_error("%s (see memcreep %s --help)", message, command->name);
    return STATUS_USAGE;
}

int command_flush_output(void)
{
    int err = file_flush(stdout);

    /* A reader that has had enough, such as head, is no failure. */
    if (!err || err == -EPIPE)
        return STATUS_DONE;
    log_error("cannot write the output: %s", strerror(-err));
    return STATUS_FAILED;
}

static int parse_positive(const char *text, long *value)
{
    char *end;

    *value = strtol(text, &end, 10);
    return text_is_digit(*text) && !*end && *value > 0 && *value <= INT_MAX ? 0 : -EINVAL;
}

int parse_pid(const char *text, pid_t *pid)
{
    long value;

    if (parse_positive(text, &value))
        return -EINVAL;
    *pid = (pid_t)value;
    return 0;
}

/* Returns NULL, or what the text should have been. */
static const char *store(const struct command_option *option, const char *text)
{
    double *number = option->value;
    long count;

    switch (option->kind) {
    case OPTION_FLAG:
        *(bool *)option->value = true;
        break;
    case OPTION_TIME:
        return parse_wall_time(text, number) ? "a time like 2025-03-01T14:00, or one ago like 2h"
                                             : NULL;
    case OPTION_OUTPUT:
    case OPTION_TEXT:
        *(const char **)option->value = text;
        return *text ? NULL : "a value";
    case OPTION_DURATION:
        if (parse_duration(text, number) || *number <= 0)
            return "a duration above zero, like 500ms, 30s, 10m or 2h";
        break;
    case OPTION_CAPTURE:
        if (parse_duration(text, number) || *number < 1 || *number > 24 * 3600)
            return "a duration from 1s to 24h, like 30s or 10m";
        break;
    case OPTION_SIZE:
        if (parse_size(text, number) || *number <= 0)
            return "a size above zero, like 8MiB, 1.5G or 4096";
        break;
    case OPTION_COUNT:
        if (parse_positive(text, &count))
            return "a whole number above zero";
        *(size_t *)option->value = (size_t)count;
        break;
    case OPTION_PID:
        return parse_pid(text, option->value) ? "a process ID" : NULL;
    }
    return NULL;
}

static void do_nothing(int signal_number)
{
    (void)signal_number;
}

bool command_prepare_output(const char *path)
{
    if (!path)
        return true;
    /* A closed pipe must not cost the file. A command that we start would inherit SIG_IGN. */
    signal(SIGPIPE, do_nothing);
    return output_file_check(path);
}

static void print_help(const struct command *command, const struct command_option *options,
                       size_t count)
{
    printf("Usage: memcreep %s [OPTION]...%s%s\n%s.\n\nOptions:\n", command->name,
           command->operands ? " " : "", command->operands ? command->operands : "",
           command->summary ? command->summary : "Internal");
    for (size_t i = 0; i < count; i++) {
        char usage[64];

        text_format(usage, sizeof(usage), "--%s %s", options[i].name,
                    options[i].placeholder ? options[i].placeholder : "");
        printf("  %-20s %s\n", usage, options[i].help);
    }
    printf("  %-20s Show this help\n", "-h, --help");
    if (command->examples)
        printf("\nExamples:\n%s", command->examples);
}

int command_parse(const struct command *command, const struct command_option *options, size_t count,
                  int argc, char **argv, struct operands *operands)
{
    struct option table[MAX_OPTIONS + 2] = {{"help", no_argument, NULL, 'h'}};
    int after_dashes = -1;
    int found;

    for (size_t i = 0; i < MIN(count, MAX_OPTIONS); i++)
        table[i + 1] = (struct option){options[i].name, options[i].kind != OPTION_FLAG, NULL,
                                       FIRST_OPTION + (int)i};
    for (int i = argc - 1; i > 0; i--)
        if (strcmp(argv[i], "--") == 0)
            after_dashes = argc - 1 - i;

    optind = 0;
    while ((found = getopt_long(argc, argv, ":h", table, NULL)) != -1) {
        if (found == 'h') {
            print_help(command, options, count);
            return STATUS_DONE;
        }
        if (found == ':')
            return command_misused(command, "%s needs a value", argv[optind - 1]);
        if (found == '?' && optopt > 0 && optopt < FIRST_OPTION)
            return command_misused(command, "unknown option '-%c'", optopt);
        if (found == '?')
            return command_misused(command, "unknown option '%s'", argv[optind - 1]);

        const struct command_option *option = &options[found - FIRST_OPTION];
        const char *wanted = store(option, optarg);

        if (wanted)
            return command_misused(command, "--%s needs %s, not '%s'", option->name, wanted,
                                   optarg);
        if (option->kind == OPTION_OUTPUT && !command_prepare_output(optarg))
            return STATUS_FAILED;
    }
    if (operands)
        *operands = (struct operands){argv + optind, argc - optind, argc - optind == after_dashes};
    else if (optind < argc)
        return command_misused(command, "unexpected argument '%s'", argv[optind]);
    return OPTIONS_PARSED;
}
