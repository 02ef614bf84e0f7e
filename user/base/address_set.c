#include "base/address_set.h"

#include <stdlib.h>

#include "base/macros.h"

static uint64_t *slot_for(const struct address_set *set, uint64_t address)
{
    size_t at = (address * 0x9e3779b97f4a7c15ULL >> 32) & (set->capacity - 1);

    while (set->slots[at] && set->slots[at] != address)
        at = (at + 1) & (set->capacity - 1);
    return &set->slots[at];
}

static bool enlarge(struct address_set *set)
{
    struct address_set larger = {NULL, MAX(2 * set->capacity, 64), set->count};

    larger.slots = calloc(larger.capacity, sizeof(*larger.slots));
    if (!larger.slots)
        return false;
    for (size_t i = 0; i < set->capacity; i++)
        if (set->slots[i])
            *slot_for(&larger, set->slots[i]) = set->slots[i];
    free(set->slots);
    *set = larger;
    return true;
}

bool address_set_has(const struct address_set *set, uint64_t address)
{
    return set->count && *slot_for(set, address);
}

bool address_set_add(struct address_set *set, uint64_t address)
{
    if (!address || address_set_has(set, address) ||
        (3 * set->count >= 2 * set->capacity && !enlarge(set)))
        return false;
    *slot_for(set, address) = address;
    set->count++;
    return true;
}

void address_set_release(struct address_set *set)
{
    free(set->slots);
    *set = (struct address_set){0};
}
