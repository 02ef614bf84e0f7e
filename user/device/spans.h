/* A sorted set of address spans that do not overlap. Zeroed is empty. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/array.h"

#define SPANS_MAX 65536

struct span {
    uint64_t start;
    uint64_t end;
};

struct spans {
    ARRAY_OF(struct span);
    uint64_t bytes;
};

/*
 * Adding replaces whatever the span overlaps, and keeps neighbours apart. Both return 0, or
 * -ENOSPC or -ENOMEM with the set unchanged.
 */
int spans_add(struct spans *spans, struct span span);
int spans_remove(struct spans *spans, struct span span);

/* The first span that overlaps `span`, or NULL. */
const struct span *spans_first_overlap(const struct spans *spans, struct span span);

/* The bytes that are in at least one of up to 64 sets. */
uint64_t spans_union_bytes(const struct spans *const sets[], size_t count);

void spans_clear(struct spans *spans);
