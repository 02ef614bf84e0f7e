/* The stacks that replace a block or a mapping with a larger one, time after time. Pure. */
#pragma once

#include "base/hash_table.h"
#include "explain/capture/mappings.h"

struct enlargement {
    struct explain_trace trace;
    uint64_t first_bytes, last_bytes; /* Of its first and its latest record size */
    uint32_t first_ms, last_ms;
    uint64_t larger, not_larger; /* How often each happened */
    uint64_t address;            /* Of its latest mapping; 0 for malloc's blocks */
    UT_hash_handle hh;
};

/* Starts zeroed. */
struct enlargements {
    struct enlargement *table;
};

void enlargements_add_block(struct enlargements *enlargements, const struct explain_event *event);

/* Before it is added to `mappings`. */
void enlargements_add_mapping(struct enlargements *enlargements, const struct mappings *mappings,
                              const struct explain_event *event);

/* In bytes per second; 0 unless it was regular, and still going on at `end_seconds`. */
double enlargement_rate(const struct enlargement *enlargement, double end_seconds);

void enlargements_release(struct enlargements *enlargements);
