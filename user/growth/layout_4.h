/*
 * Reads the detector state that came with history format 1, so that an upgrade neither ends the
 * episodes that are ongoing nor starts every job's warm-up again.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct detector;

/* False, and no change, unless the state has that layout and the detector's options. */
bool layout_4_restore(struct detector *detector, const void *state, size_t size);
