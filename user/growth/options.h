/* What counts as growth. */
#pragma once

struct detector_options {
    double min_span_seconds; /* The shortest growth that counts */
    double min_growth_bytes; /* The smallest */
};

/* For someone who is looking on (watch, top), and for paging someone who is not (daemon). */
extern const struct detector_options detector_interactive_defaults;
extern const struct detector_options detector_unattended_defaults;

/* The time that a warm-up is allowed, at least the minimum span. */
double warm_up_seconds(const struct detector_options *options);
