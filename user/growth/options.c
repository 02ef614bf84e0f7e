#include "growth/options.h"

#include "base/macros.h"
#include "growth/constants.h"

const struct detector_options detector_interactive_defaults = {30, 8 * MIB};
const struct detector_options detector_unattended_defaults = {300, 32 * MIB};

/*
 * Jobs take many minutes to warm up whatever the options are, but someone who asks about a span of
 * under a minute is looking on, and wants an answer now. So n minutes allow n times n.
 */
double warm_up_seconds(const struct detector_options *options)
{
    double span = options->min_span_seconds;

    return MAX(span, MIN(span * span / 60, MAX_WARM_UP_SECONDS));
}
