#include "model/analysis.h"

#include <stdlib.h>

void analysis_clear(struct analysis *analysis)
{
    ARRAY_EACH(series, &analysis->series) {
        free(series->points.items);
        free(series->episodes.items);
        free(series->warnings.items);
    }
    free(analysis->series.items);
    *analysis = (struct analysis){0};
}
