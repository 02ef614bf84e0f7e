/* The mappings that were made during the run and are still there, each with its stack. Pure. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/array.h"
#include "bpf/explain/records.h"

struct mapping {
    uint64_t start, end;
    struct explain_trace trace;
    uint32_t ms;
    uint32_t flags;
    bool accounted; /* It is part of a site, so faults in it do not count again */
    bool remapped;  /* mremap has made or moved it, and may move it again when nobody looks */
    uint64_t resident_bytes; /* Of such a one, while its address was known; otherwise 0 */
};

struct old_unmap {
    uint64_t bytes;
    uint32_t ms;
};

/* Starts zeroed. */
struct mappings {
    void *tree;
    size_t count;
    ARRAY_OF(struct old_unmap) old_unmaps; /* Of what was mapped before the run */
    uint64_t dropped;
};

void mappings_release(struct mappings *mappings);

/* Replaces whatever it overlaps. */
void mappings_add(struct mappings *mappings, const struct mapping *mapping);

/* Whatever in the range is not known counts as an old unmap. */
void mappings_remove(struct mappings *mappings, uint64_t start, uint64_t end, uint32_t ms);
void mappings_count_old(struct mappings *mappings, uint64_t bytes, uint32_t ms);

/* Known parts move with their stacks. What a mapping gains is a part of its own. */
void mappings_remap(struct mappings *mappings, const struct explain_event *event);

struct mapping *mappings_find(const struct mappings *mappings, uint64_t address);
void mappings_each(const struct mappings *mappings,
                   void (*visit)(void *context, struct mapping *mapping), void *context);
