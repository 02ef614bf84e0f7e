#include "device/spans.h"

#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"

static size_t first_ending_after(const struct spans *spans, uint64_t address)
{
    return FIRST_WHERE(span, spans->items, spans->count, span->end > address);
}

/* Cuts `span` out of the set, and then puts it in if `present`. */
static int overwrite(struct spans *spans, struct span span, bool present)
{
    size_t first = first_ending_after(spans, span.start);
    size_t last = first;
    struct span pieces[3];
    size_t count = 0;
    uint64_t cut_bytes = 0;

    for (; last < spans->count && spans->items[last].start < span.end; last++)
        cut_bytes +=
            MIN(spans->items[last].end, span.end) - MAX(spans->items[last].start, span.start);
    if (span.end <= span.start || (first == last && !present))
        return 0;
    if (first < last && spans->items[first].start < span.start)
        pieces[count++] = (struct span){spans->items[first].start, span.start};
    if (present)
        pieces[count++] = span;
    if (first < last && spans->items[last - 1].end > span.end)
        pieces[count++] = (struct span){span.end, spans->items[last - 1].end};

    size_t total = spans->count - (last - first) + count;

    if (!ARRAY_RESERVE(spans, total, SPANS_MAX))
        return total > SPANS_MAX ? -ENOSPC : -ENOMEM;
    memmove(spans->items + first + count, spans->items + last,
            (spans->count - last) * sizeof(span));
    memcpy(spans->items + first, pieces, count * sizeof(span));
    spans->count = total;
    spans->bytes = spans->bytes - cut_bytes + (present ? span.end - span.start : 0);
    return 0;
}

int spans_add(struct spans *spans, struct span span)
{
    return overwrite(spans, span, true);
}

int spans_remove(struct spans *spans, struct span span)
{
    return overwrite(spans, span, false);
}

const struct span *spans_first_overlap(const struct spans *spans, struct span span)
{
    size_t index = first_ending_after(spans, span.start);

    return index < spans->count && spans->items[index].start < span.end ? &spans->items[index]
                                                                        : NULL;
}

uint64_t spans_union_bytes(const struct spans *const sets[], size_t count)
{
    size_t next[64] = {0};
    uint64_t covered_to = 0;
    uint64_t bytes = 0;

    if (count == 1)
        return sets[0]->bytes;
    for (;;) {
        const struct span *lowest = NULL;
        size_t from = 0;

        for (size_t i = 0; i < MIN(count, ARRAY_SIZE(next)); i++) {
            if (next[i] < sets[i]->count &&
                (!lowest || sets[i]->items[next[i]].start < lowest->start)) {
                lowest = &sets[i]->items[next[i]];
                from = i;
            }
        }
        if (!lowest)
            return bytes;
        next[from]++;
        if (lowest->end > covered_to) {
            bytes += lowest->end - MAX(lowest->start, covered_to);
            covered_to = lowest->end;
        }
    }
}

void spans_clear(struct spans *spans)
{
    free(spans->items);
    *spans = (struct spans){0};
}
