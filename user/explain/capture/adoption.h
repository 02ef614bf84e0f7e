/* Which processes a capture takes on: the root's family, as far as its audience may see them. */
#pragma once

#include "explain/capture/state.h"

#define SETTLED_SECONDS 0.15 /* By now a program has loaded its libraries */

double age_seconds(const struct process_reading *reading);

/* Takes on those that are new. Returns an error only for the root, and only the first time. */
int adoption_scan(struct capture *capture);

/* Notes why a process could not be followed, unless it has merely gone. */
void adoption_note_left_out(struct capture *capture, int err);
