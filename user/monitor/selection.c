#include "monitor/selection.h"

#include <math.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/macros.h"

/* Beyond the cap, this many that rise are still judged, so that they can earn a place. */
#define TRIAL_PLACES 128
#define TRIAL_SPANS  10 /* A trial lasts this many times --min-span */
#define RISE_BYTES   (4 * MIB)

struct candidate {
    struct interest *interest;
    double rank;
    double rise_bytes;
    bool prominent;
};

void selection_offer(struct selection *selection, double seconds, struct interest *interest,
                     struct standing standing)
{
    const struct detector_options *detector = &selection->options->detector;
    double trial_end = seconds + TRIAL_SPANS * detector->min_span_seconds;
    bool prominent = standing.is_alarm || standing.uses_gpu || standing.bytes >= LARGE_BYTES;
    bool trial_over = interest->until_seconds > 0 && seconds > interest->until_seconds;

    if (!interest->known || trial_over || standing.bytes < interest->low_bytes)
        interest->low_bytes = standing.bytes;
    if (trial_over)
        interest->until_seconds = 0;
    interest->known = true;

    double rise_bytes = standing.bytes - interest->low_bytes;
    bool rising = rise_bytes >= fmin(detector->min_growth_bytes / 4, RISE_BYTES);

    if (interest->until_seconds == 0 &&
        (prominent || rising || standing.nears_limits || standing.inherited))
        interest->until_seconds = trial_end;

    /* Holding a place is worth a quarter, so that two of one size do not take turns. */
    double rank = log2(1 + standing.bytes * (interest->exported ? 1.25 : 1)) +
                  100 * standing.uses_gpu + 200 * standing.is_alarm;

    interest->judged = interest->exported = false;
    if (interest->until_seconds > 0)
        ARRAY_ADD(&selection->candidates, SIZE_MAX,
                  (struct candidate){interest, prominent ? rank : 0, rise_bytes, prominent});
}

DEFINE_ORDER(by_rank, struct candidate, ORDER(b->rank, a->rank))

DEFINE_ORDER(by_rise, struct candidate, ORDER(b->rise_bytes, a->rise_bytes))

void selection_decide(struct selection *selection)
{
    struct candidate *candidates = selection->candidates.items;
    size_t count = selection->candidates.count;
    size_t cap = selection->options->max_series;

    if (count > cap) {
        qsort(candidates, count, sizeof(*candidates), by_rank);
        qsort(candidates + cap, count - cap, sizeof(*candidates), by_rise);
    }
    for (size_t i = 0; i < count; i++) {
        struct interest *interest = candidates[i].interest;
        bool passed_over = candidates[i].prominent && i >= cap;

        interest->judged = i < cap + TRIAL_PLACES;
        interest->within_cap = i < cap;
        interest->exported = candidates[i].prominent && i < cap;
        selection->dropped += passed_over && !interest->passed_over;
        interest->passed_over = passed_over;
    }
    selection->candidates.count = 0;
}

void selection_clear(struct selection *selection)
{
    free(selection->candidates.items);
}
