/* One look at a Python heap, and what such looks find. */
#pragma once

#include "explain/holders/paths.h"
#include "explain/holders/series.h"
#include "explain/holders/tally.h"

/* How many objects and nodes a measurement may read before it goes by a sample. */
enum effort { QUICK = 1000, THOROUGH = 300000 };

struct look {
    int number;
    struct series seconds; /* Of this look and the earlier ones */
    struct python python;
    struct paths paths;
    struct tally_context tallies;
    struct address_set named;   /* Objects that have a name of their own, with no subscript */
    struct address_set running; /* Frames */
};

/* The word in memory that is written when a holder takes more. */
struct watched_word {
    uint64_t address; /* 0 if there is none */
    bool is_length;   /* Rather than a pointer */
    uint64_t holder;  /* The same in every look, though the word may change */
};

/* A holder that may be growing. */
struct grown {
    struct holder holder; /* Without its pid */
    enum growth growth;
    bool own;      /* Reached from the user's own code */
    bool authored; /* The user wrote its name */
    bool reaches_array;
    bool has_unsized_array; /* Which surely has more than its `bytes` say */
    /* The data of all such arrays was found and is counted, but they may keep more, as a graph. */
    bool has_searched_array;
    struct newest_data newest;
    struct watched_word word;
    double score; /* For the ranking to set: the rate that it stands for, or 0 to leave it out */
};

#define TRICKLE_RATE     (32.0 * KIB) /* Every job logs a result for each step, and none dies of it */
#define SMALL_ITEM_BYTES (2.0 * KIB)

static inline bool grown_is_trickle(const struct grown *grown)
{
    const struct holder *holder = &grown->holder;

    return holder->bytes_per_second < TRICKLE_RATE && holder->holding != HOLDING_GRAPH &&
           !(holder->bytes_per_second > SMALL_ITEM_BYTES * holder->items_per_second);
}

struct grown_list {
    ARRAY_OF(struct grown);
};

#define MAX_GROWN 2048
