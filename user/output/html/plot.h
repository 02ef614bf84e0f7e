/* Memory over time as a figure, with its episodes, warnings and limit, and its forecast or its end.
 */
#pragma once

#include "model/analysis.h"
#include "model/sample_buffer.h"
#include "output/html/page.h"

/* A thinner line, for one process of a job. */
struct plot_part {
    char label[64];
    const struct sample_buffer *samples;
};

#define PLOT_MAX_PARTS 8

struct plot {
    const char *title;
    const struct verdict *verdict; /* NULL if the series has none to show */
    bool by_step;
    const double *seconds;
    const double *bytes;
    size_t count;
    const struct growth_episode *episodes; /* On the same clock */
    size_t episode_count;
    const struct warning *warnings; /* Likewise */
    size_t warning_count;
    bool is_over;       /* So there is nothing to forecast */
    const char *ending; /* A word to mark `ended_seconds` with, or NULL */
    double ended_seconds;
    struct plot_part parts[PLOT_MAX_PARTS];
    size_t part_count;
};

void plot_write(struct page *page, const struct plot *plot);
