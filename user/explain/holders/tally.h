/* Adds up storages, tensors and autograd graphs, each only once. */
#pragma once

#include "base/address_set.h"
#include "device/spans.h"
#include "explain/holders/cpu_budget.h"
#include "explain/holders/size.h"
#include "remote/data_search.h"

#define TALLY_NEWEST 8

/* What all the tallies of one process share. */
struct tally_context {
    struct cpu_budget budget;
    struct torch torch;
    struct data_routes routes; /* For other frameworks' tensors */
    struct size_devices devices;
    struct address_set weights; /* The data of parameters */
};

/* Where the latest large pieces of data are, and where the latest graphs begin. */
struct newest_data {
    uint64_t addresses[TALLY_NEWEST];
    size_t count;
};

/* The caller sets the first three, and zeroes the rest. */
struct tally {
    struct tally_context *context;
    int64_t reads_left; /* Of objects and of a graph's edges */
    double times;       /* How many objects the one being added stands for */
    struct size size;
    struct newest_data newest;
    bool is_estimate;
    bool has_unsized_tensor;
    struct address_set seen;
    struct spans spans[SIZE_DEVICES];
};

/* The part of a graph that was made after some earlier node. */
struct graph_gain {
    uint64_t sequence, depth; /* Of that node; the caller sets these */
    struct size size;
    bool has_that_node; /* Or may have: the walk did not get so far */
};

bool newest_data_is_shared(const struct newest_data *a, const struct newest_data *b);

void tally_release(struct tally *tally);

/* Host memory that is no tensor's or buffer's data. */
void tally_add_overhead(struct tally *tally, double bytes);

/* Returns how much of it was new, times `times`. */
double tally_add_storage(struct tally *tally, struct storage storage);

/* A TensorImpl with its gradient and its graph. `gain` may be NULL. */
void tally_add_tensor(struct tally *tally, uint64_t address, struct graph_gain *gain);
