/* Runs explain() in a helper process, for `explain`, `top` and the daemon. It logs what fails. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdio.h>

#include "base/child.h"
#include "base/units.h"

#define LONGEST_ANSWER_BYTES (256 * MIB)

/* The caller sets the first four, and zeroes the rest. */
struct launcher {
    pid_t pid;
    double seconds;
    bool passive;
    size_t max_answer_bytes;

    struct child helper; /* When its socket can be read, launcher_wait() has work */
    double start_boot_seconds;
    int err;
    FILE *stream;
    char *text; /* After launcher_answer(), the answer as the helper wrote it */
    size_t size;
};

/* Call launcher_end() whatever this returns, and from the same thread. */
bool launcher_start(struct launcher *launcher);

/* Takes more of the answer, waiting for it if need be. False once the run is over or overdue. */
bool launcher_wait(struct launcher *launcher, int milliseconds);

/* Asks for the answer so far. */
void launcher_stop_early(struct launcher *launcher);

/* Once the run is over: the explanation, for the caller to release; or NULL. */
json_t *launcher_answer(struct launcher *launcher);

/* Kills the helper if it is still there. Takes a zeroed launcher too, and leaves one. */
void launcher_end(struct launcher *launcher);
