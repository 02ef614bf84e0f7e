#include "explain/capture/enlargements.h"

#include "base/macros.h"

#define MAX_STACKS 20000
#define MIN_LARGER 3
#define MAX_PAUSES 3 /* Of the usual length, after which it has stopped */

static struct enlargement *enlargement_of(struct enlargements *enlargements,
                                          const struct explain_trace *trace)
{
    struct enlargement *found;

    HASH_FIND(hh, enlargements->table, &trace->native, sizeof(trace->native), found);
    if (found || HASH_COUNT(enlargements->table) >= MAX_STACKS ||
        !(found = calloc(1, sizeof(*found))))
        return found;
    found->trace = *trace;
    HASH_ADD(hh, enlargements->table, trace.native, sizeof(trace->native), found);
    return found;
}

static void note_larger(struct enlargement *enlargement, const struct explain_event *event)
{
    if (!enlargement->larger++) {
        enlargement->first_bytes = event->length;
        enlargement->first_ms = event->header.ms;
    }
    enlargement->last_bytes = event->length;
    enlargement->last_ms = event->header.ms;
}

void enlargements_add_block(struct enlargements *enlargements, const struct explain_event *event)
{
    struct enlargement *enlargement = enlargement_of(enlargements, &event->header.trace);

    if (enlargement) {
        note_larger(enlargement, event);
        enlargement->not_larger = event->flags;
    }
}

void enlargements_add_mapping(struct enlargements *enlargements, const struct mappings *mappings,
                              const struct explain_event *event)
{
    struct enlargement *enlargement =
        event->header.trace.native && event->length >= EXPLAIN_LARGE_BLOCK
            ? enlargement_of(enlargements, &event->header.trace)
            : NULL;

    if (!enlargement)
        return;

    /* A temporary can grow too, but is gone before the next one is made. */
    const struct mapping *earlier = mappings_find(mappings, enlargement->address);
    bool replaces = earlier && earlier->trace.native == enlargement->trace.native;

    if (event->length < enlargement->last_bytes || (!replaces && enlargement->address))
        enlargement->not_larger++;
    else if (event->length > enlargement->last_bytes)
        note_larger(enlargement, event);
    enlargement->address = event->address;
}

double enlargement_rate(const struct enlargement *enlargement, double end_seconds)
{
    double seconds = (enlargement->last_ms - enlargement->first_ms) / 1e3;

    if (enlargement->larger < MAX(MIN_LARGER, enlargement->not_larger) || seconds <= 0 ||
        end_seconds - enlargement->last_ms / 1e3 >
            MAX(MAX_PAUSES * seconds / (double)(enlargement->larger - 1), seconds / 4))
        return 0;
    return (double)(enlargement->last_bytes - enlargement->first_bytes) / seconds;
}

void enlargements_release(struct enlargements *enlargements)
{
    HASH_FREE_ALL(enlargements->table, free);
}
