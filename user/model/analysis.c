#include "model/analysis.h"

#include <stdlib.h>

void analysis_clear(struct analysis *analysis)
{
    for (size_t i = 0; i < analysis->series_count; i++) {
        free(analysis->series[i].points);
        free(analysis->series[i].episodes.items);
    }
    free(analysis->series);
    *analysis = (struct analysis){0};
}
