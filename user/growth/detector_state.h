/* What a detector keeps. These bytes are also what is saved, so they hold no pointers. */
#pragma once

#include "growth/candidates.h"
#include "growth/episode.h"
#include "growth/vetoes.h"

#define DETECTOR_LAYOUT 5 /* Raise it when the meaning of the saved bytes changes */

struct detector {
    uint32_t layout;
    uint32_t scale_count;
    struct detector_options options;
    struct trend trend;

    /* Everything below counts from the first sample, so that no offset can change a verdict. */
    double origin_seconds;
    double origin_bytes;
    double now_seconds;
    struct climb climb;

    struct point open; /* The finest point, while its samples arrive: the lowest of them */
    double close_seconds;

    uint64_t rising_scales; /* A bit for each scale whose last fit gave a line */
    struct stairs stairs;
    struct sawtooth sawtooth;
    struct running_episode episode;
    struct line lines[1 + MAX_SCALES]; /* The growth that each scale shows now, then the stairs' */
    struct scale scales[];
};

#define DETECTOR_SIZE(scales) (sizeof(struct detector) + (scales) * sizeof(struct scale))
_Static_assert(DETECTOR_SIZE(MAX_SCALES) <= 8 * KIB, "a series may keep 8 KiB");

/* False if saved state with these belongs to other options, or is damaged. */
static inline bool detector_can_take(const struct detector *detector,
                                     const struct detector_options *options,
                                     const struct trend *trend)
{
    return options->min_span_seconds == detector->options.min_span_seconds &&
           options->min_growth_bytes == detector->options.min_growth_bytes &&
           (unsigned)trend->state < STATE_COUNT;
}
