/* Gathers evidence on a process and its descendants, for as long as it is asked to. */
#pragma once

#include "explain/capture/state.h"

/*
 * `capture` starts zeroed but for its first two, and is released whatever this returns. On failure
 * `problem` says why. Afterwards no probe is attached.
 */
int capture_run(struct capture *capture, char *problem, size_t size);
void capture_release(struct capture *capture);
