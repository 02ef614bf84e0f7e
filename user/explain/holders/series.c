#include "explain/holders/series.h"

#include "base/macros.h"

#define MIN_GAIN 3

struct series series_unknown(void)
{
    struct series series;

    for (int i = 0; i < HEAP_LOOKS; i++)
        series.at[i] = -1;
    return series;
}

static int first_known(const struct series *series, int look)
{
    int first = 0;

    while (first < MIN(look, DISCOVERY_LOOKS - 1) && series->at[first] < 0)
        first++;
    return first;
}

double series_gain(const struct series *series, int look)
{
    return series->at[look] - series->at[first_known(series, look)];
}

double series_rate(const struct series *series, const struct series *seconds, int look)
{
    return series_gain(series, look) /
           MAX(seconds->at[look] - seconds->at[first_known(series, look)], 1e-3);
}

enum growth series_growth(const struct series *series, int look)
{
    const double *at = series->at;
    int first = first_known(series, look), rises = 0;
    double gain = series_gain(series, look);

    for (int i = first; i < look; i++) {
        if (at[i] < 0 || at[i] - at[i + 1] > MIN(gain, at[i]) / 10)
            return GROWTH_NONE;
        rises += at[i + 1] > at[i];
    }
    if (look < LAST_LOOK)
        return gain > 0 ? GROWTH_DOUBTFUL : GROWTH_NONE;
    if (rises < 2 || at[look] <= at[look - 3])
        return GROWTH_NONE;
    return gain >= MIN_GAIN && 2 * rises >= look - first ? GROWTH_STEADY : GROWTH_DOUBTFUL;
}
