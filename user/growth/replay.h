/* Feeds recorded samples to the detector and the risk rule one by one, as if they were arriving
 * now. */
#pragma once

#include "model/analysis.h"
#include "model/recording.h"

/* An analysis with no series yet. `min_span` is in rows for a log by step. */
struct analysis replay_begin(bool by_step, double min_span, double min_growth_bytes);

/*
 * Appends the analysis of one series, whose samples are in order of time; there is at least one.
 * `limit_bytes` may be NAN. Returns 0 or -ENOMEM.
 */
int replay_series(struct analysis *analysis, const struct recorded_series *series,
                  const struct sample *samples, double limit_bytes);
