/* A target's pool of GPU memory: finds PyTorch's allocator in it, and reads the totals. */
#pragma once

#include "explain/target/target.h"
#include "remote/cuda_allocator.h"

/* Zeroed is new. */
struct pool {
    struct pool_reading reading;
    uint64_t allocations; /* On all its devices, as of the last reading */
    bool is_own;          /* Not the dead copy that a forked worker has of its parent's */

    uint64_t pointer, library_end; /* Of the variable that points to the allocator in use */
    struct cuda_allocator allocator;
    uint64_t properties;
    size_t next_unused;
};

/* Call it until the state is POOL_READ, with regions that are up to date. */
void pool_search(struct pool *pool, const struct target *target, struct memory *memory,
                 bool is_known_to_use_gpu);

/* Once the state is POOL_READ: brings the reading up to date. */
void pool_read(struct pool *pool, struct memory *memory);
