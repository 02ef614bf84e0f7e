/* A subcommand, and the table-driven parsing of its options. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

#include "base/macros.h"

enum exit_status { STATUS_DONE, STATUS_FAILED, STATUS_USAGE, STATUS_GROWING };

struct command {
    const char *name;
    const char *summary;  /* NULL hides it: a helper that memcreep runs itself */
    const char *operands; /* "PID" */
    const char *examples; /* Indented lines */
    /* argv[0] is the subcommand's name. Returns the exit status. */
    int (*run)(const struct command *command, int argc, char **argv);
};

/* Each kind names the type that `value` points to. */
enum option_kind {
    OPTION_FLAG,     /* bool */
    OPTION_TEXT,     /* const char * */
    OPTION_DURATION, /* double, seconds above zero */
    OPTION_CAPTURE,  /* double, the seconds for which explain watches */
    OPTION_SIZE,     /* double, bytes above zero */
    OPTION_COUNT,    /* size_t, above zero */
    OPTION_PID,      /* pid_t */
    OPTION_TIME,     /* double, seconds since 1970 */
    OPTION_OUTPUT,   /* const char *, a file that is written at the end, and checked now */
};

struct command_option {
    const char *name;
    enum option_kind kind;
    void *value;
    const char *placeholder; /* Stands for the value in --help */
    const char *help;
};

struct operands {
    char **words; /* Ends with NULL */
    int count;
    bool after_dashes; /* They all followed "--" */
};

/* For the commands that ask the daemon. `path` stays NULL unless it is given. */
#define SOCKET_OPTION(path)                                                                        \
    {                                                                                              \
        "socket", OPTION_TEXT, &(path), "PATH", "Ask the daemon there (/run/memcreep/socket)"      \
    }

#define OPTIONS_PARSED (-1)

/*
 * Fills in the options' values; options and operands may mix. Returns OPTIONS_PARSED, or the exit
 * status after it has printed the help or an error. With `operands` NULL, none are allowed.
 */
int command_parse(const struct command *command, const struct command_option *options, size_t count,
                  int argc, char **argv, struct operands *operands);

/* Prints one line that points to --help, and returns STATUS_USAGE. */
int command_misused(const struct command *command, const char *format, ...) PRINTF_LIKE(2);

/*
 * What OPTION_OUTPUT does: call it before the run, so that a bad path does not waste that. `path`
 * may be NULL. Returns false after an error.
 */
bool command_prepare_output(const char *path);

/* Returns STATUS_DONE, or STATUS_FAILED after an error if standard output could not be written. */
int command_flush_output(void);

/* Returns 0 or -EINVAL. */
int parse_pid(const char *text, pid_t *pid);
