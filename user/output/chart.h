/* A series drawn in a terminal, with its episodes of growth marked beneath. */
#pragma once

#include <stdio.h>

#include "base/units.h"
#include "model/analysis.h"
#include "output/terminal.h"

/* A range below the analysis's minimum growth is drawn to that scale, so that jitter looks flat. */
void chart_print(FILE *out, const struct terminal *terminal, const struct analysis *analysis,
                 const struct series_analysis *series);

/* A time or a step on the chart's axis: "41 min", or "step 1200". */
struct quantity chart_position(const struct analysis *analysis, double seconds);
