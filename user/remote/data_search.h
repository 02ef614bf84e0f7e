/*
 * Finds the host memory of a C++ framework's tensor in another process, with no table of layouts.
 * It needs glibc's malloc, whose headers tell where each object ends.
 */
#pragma once

#include "remote/tensor.h"

#define DATA_ROUTE_STEPS 8
#define DATA_MAX_ROUTES  64

/* The words that lead from a tensor to the object that owns its data. */
struct data_route {
    uint64_t type;
    uint8_t steps[DATA_ROUTE_STEPS], depth;
    uint8_t data_word, number_word; /* In the owner */
    unsigned int votes;
};

/*
 * Starts zeroed. Stale pointers in an object's unused parts lead to other tensors' data, so the
 * route on which most tensors of a type agree is the one that counts.
 */
struct data_routes {
    struct data_route list[DATA_MAX_ROUTES];
    size_t count;
};

struct data_query {
    struct memory *memory;
    uint64_t type; /* Anything that tensors with the same layout have in common */
    uint64_t body, body_bytes;
    size_t objects_read; /* For the search to add to */
};

/* The result has no bytes if no data was found. */
struct storage data_search(struct data_routes *routes, struct data_query *query);
