#include "explain/capture/mappings.h"

#include <search.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/macros.h"

#define MAX_MAPPINGS   200000
#define MAX_OLD_UNMAPS 200000

/* No two in the tree overlap, so this orders them, and finds one that a range overlaps. */
DEFINE_ORDER(compare_ranges, struct mapping, a->end <= b->start ? -1 : a->start >= b->end)

static struct mapping *find_overlap(const struct mappings *mappings, uint64_t start, uint64_t end)
{
    struct mapping range = {.start = start, .end = end};
    struct mapping **found = start < end ? tfind(&range, &mappings->tree, compare_ranges) : NULL;

    return found ? *found : NULL;
}

static void insert_part(struct mappings *mappings, const struct mapping *whole, uint64_t start,
                        uint64_t end)
{
    if (start >= end)
        return;

    struct mapping *part = mappings->count < MAX_MAPPINGS ? malloc(sizeof(*part)) : NULL;
    struct mapping **placed = NULL;

    if (part) {
        *part = *whole;
        part->start = start;
        part->end = end;
        part->resident_bytes = MIN(whole->resident_bytes, end - start);
        placed = tsearch(part, &mappings->tree, compare_ranges);
    }
    if (placed && *placed == part) {
        mappings->count++;
        return; /* NOLINT(clang-analyzer-unix.Malloc): the tree has it */
    }
    mappings->dropped++;
    free(part);
}

/* Takes out the part in the range of one mapping. False if the range has none. */
static bool take_part(struct mappings *mappings, uint64_t start, uint64_t end, struct mapping *part)
{
    struct mapping *found = find_overlap(mappings, start, end);

    if (!found)
        return false;
    *part = *found;
    tdelete(found, &mappings->tree, compare_ranges);
    free(found);
    mappings->count--;
    insert_part(mappings, part, part->start, start);
    insert_part(mappings, part, end, part->end);
    part->start = MAX(part->start, start);
    part->end = MIN(part->end, end);
    return true;
}

/* Returns how many bytes were known. */
static uint64_t clear_range(struct mappings *mappings, uint64_t start, uint64_t end)
{
    struct mapping part;
    uint64_t bytes = 0;

    while (take_part(mappings, start, end, &part))
        bytes += part.end - part.start;
    return bytes;
}

static uint64_t page_end(uint64_t address)
{
    return roundup(address, (uint64_t)getpagesize());
}

void mappings_release(struct mappings *mappings)
{
    tdestroy(mappings->tree, free);
    free(mappings->old_unmaps.items);
    *mappings = (struct mappings){0};
}

void mappings_add(struct mappings *mappings, const struct mapping *mapping)
{
    clear_range(mappings, mapping->start, page_end(mapping->end));
    insert_part(mappings, mapping, mapping->start, page_end(mapping->end));
}

void mappings_count_old(struct mappings *mappings, uint64_t bytes, uint32_t ms)
{
    if (!ARRAY_ADD(&mappings->old_unmaps, MAX_OLD_UNMAPS, (struct old_unmap){bytes, ms}))
        mappings->dropped++;
}

void mappings_remove(struct mappings *mappings, uint64_t start, uint64_t end, uint32_t ms)
{
    end = page_end(end);

    uint64_t unknown = start < end ? end - start - clear_range(mappings, start, end) : 0;

    if (unknown)
        mappings_count_old(mappings, unknown, ms);
}

void mappings_remap(struct mappings *mappings, const struct explain_event *event)
{
    uint64_t from = event->old_address, to = event->address;
    uint64_t old_bytes = page_end(event->old_length), bytes = page_end(event->length);
    uint64_t kept = MIN(old_bytes, bytes);
    struct mapping part;

    mappings_remove(mappings, from + kept, from + old_bytes, event->header.ms);
    /* The kernel never moves a mapping onto itself; parts moved that way would be taken again. */
    if (to >= from + kept || to + kept <= from) {
        clear_range(mappings, to, to + kept);
        while (take_part(mappings, from, from + kept, &part)) {
            part.remapped = true;
            insert_part(mappings, &part, part.start - from + to, part.end - from + to);
        }
    }
    mappings_add(mappings,
                 &(struct mapping){to + kept, to + bytes, event->header.trace, event->header.ms,
                                   EXPLAIN_MAP_WRITABLE, .remapped = true});
}

struct mapping *mappings_find(const struct mappings *mappings, uint64_t address)
{
    return find_overlap(mappings, address, address + 1);
}

struct walk {
    void (*visit)(void *context, struct mapping *mapping);
    void *context;
};

static void visit_node(const void *node, VISIT order, void *context)
{
    const struct walk *walk = context;

    if (order == postorder || order == leaf)
        walk->visit(walk->context, *(struct mapping *const *)node);
}

void mappings_each(const struct mappings *mappings,
                   void (*visit)(void *context, struct mapping *mapping), void *context)
{
    twalk_r(mappings->tree, visit_node, &(struct walk){visit, context});
}
