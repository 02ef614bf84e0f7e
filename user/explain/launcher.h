/* Runs explain() in a helper process, or takes its answer from the daemon. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdio.h>

#include "base/child.h"
#include "base/units.h"
#include "explain/capture/options.h"

#define LONGEST_ANSWER_BYTES (256 * MIB)
#define PROBLEM_SIZE         512

/* The caller sets the first two, and zeroes the rest. */
struct launcher {
    struct explain_options options;
    size_t max_answer_bytes;

    struct child helper; /* When its socket can be read, launcher_wait() has work */
    bool is_remote;      /* That socket leads to the daemon */
    int lender_fd;       /* Where the options ask for one */
    double start_boot_seconds;
    int err;
    FILE *stream;
    char *text; /* After launcher_answer(), the answer as the helper wrote it */
    size_t size;
    char problem[PROBLEM_SIZE]; /* Why there is no answer */
};

/* Call launcher_end() from the same thread. A failure shows in launcher_answer(). */
void launcher_start(struct launcher *launcher);

/* The same for a run that the daemon has accepted, and will begin in about `wait_seconds`. */
void launcher_await(struct launcher *launcher, int socket, double wait_seconds);

/* Takes more of the answer, waiting for it if need be. False once the run is over or overdue. */
bool launcher_wait(struct launcher *launcher, int milliseconds);

/* Asks for the answer so far. */
void launcher_stop_early(struct launcher *launcher);

/* Once the run is over: the explanation, for the caller to release; or NULL. */
json_t *launcher_answer(struct launcher *launcher);

/* Kills the helper if it is still there. Takes a zeroed launcher too, and leaves one. */
void launcher_end(struct launcher *launcher);
