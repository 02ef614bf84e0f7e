/* What a terminal can show, and the marks that every text view uses. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

#include "base/macros.h"
#include "model/verdict.h"

struct terminal {
    bool interactive; /* The cursor can be moved */
    bool colour;
    bool unicode;
    int columns; /* 80 in a pipe */
};

/* From one eighth of a cell to all of it. */
extern const char *const terminal_blocks[8];

/* Honours NO_COLOR, TERM=dumb and the locale's character set. */
struct terminal terminal_of(FILE *out);

/* The codes that go before and after the name of a state; empty without colour. */
const char *terminal_state_colour(const struct terminal *terminal, enum state state);
const char *terminal_verdict_colour(const struct terminal *terminal, const struct verdict *verdict);
const char *terminal_reset(const struct terminal *terminal);

/*
 * Draws `values` in exactly `columns` cells of up to three bytes each, and returns `out`. A range
 * below `min_range` is drawn to that scale, so that jitter does not look like growth.
 */
char *terminal_sparkline(const struct terminal *terminal, char *out, size_t size, size_t columns,
                         const double *values, size_t count, double min_range);
#define SPARKLINE_USUAL_RANGE (8 * MIB)
