/* Memory over time as a figure, with its episodes, its warnings, its forecast and its limit. */
#pragma once

#include "model/analysis.h"
#include "output/html/page.h"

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
};

void plot_write(struct page *page, const struct plot *plot);
