/* Finds the figures on a printed line, and the words that label each. */
#pragma once

#include <stddef.h>

#include "import/heading.h"

#define LABEL_SIZE  64
#define MAX_FIGURES 128

/* What a figure without a label is called: a count that starts its line, "7/100", or any other. */
#define LABEL_COUNTER  "counter"
#define LABEL_PROGRESS "progress"
#define LABEL_VALUE    "value"

struct figure {
    char label[LABEL_SIZE];
    enum role role;          /* Where its place on the line tells; else its label does */
    const char *start, *end; /* With any unit and limit */
};

struct figures {
    struct figure items[MAX_FIGURES];
    size_t count;
};

/* The figures point into the line. */
void figures_find(const char *line, struct figures *figures);

/* The end of a figure and its unit: "12", "1.5e-3", "45%", "1.2 GB", "70ms/step". */
const char *figure_end(const char *at, bool *is_size);
