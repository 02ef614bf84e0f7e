/* A set of addresses, at 16 bytes or so each: a walk visits too many for a general hash table. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Starts zeroed. */
struct address_set {
    uint64_t *slots;
    size_t capacity, count;
};

/* False if it was there already, is 0, or memory is short. */
bool address_set_add(struct address_set *set, uint64_t address);
bool address_set_has(const struct address_set *set, uint64_t address);
void address_set_release(struct address_set *set);
