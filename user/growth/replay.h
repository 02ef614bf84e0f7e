/* Feeds recorded samples to the detector one by one, as if they were arriving now. */
#pragma once

#include "model/analysis.h"
#include "model/recording.h"

/* Makes room for `series_count` series. `min_span` is in rows for a log by step. 0 or -ENOMEM. */
int replay_begin(struct analysis *analysis, size_t series_count, bool by_step, double min_span,
                 double min_growth_bytes);

/*
 * Appends the analysis of one series, whose samples are in order of time; there is at least one.
 * `limit_bytes` may be NAN. Returns 0 or -ENOMEM.
 */
int replay_series(struct analysis *analysis, const struct recorded_series *series,
                  const struct sample *samples, double limit_bytes);
