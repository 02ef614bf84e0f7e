/*
 * The statistics of PyTorch's caching allocator for CUDA. Nothing exports them, and they move from
 * release to release, so they are found by their shape.
 */
#pragma once

#include "model/pool.h"
#include "remote/memory.h"

struct cuda_allocator {
    size_t device_count;
    uint64_t statistics[POOL_MAX_DEVICES]; /* Where each device's begin */
    uint32_t active_offset; /* From there to the bytes in active blocks; 0 if that is not known */
};

struct cuda_statistics {
    struct pool_totals totals;
    uint64_t allocations; /* Since the start, or since the job reset the count */
};

/* `object` is the allocator in use, a static one. `allocator` holds only along with POOL_READ. */
enum pool_state cuda_allocator_find(struct memory *memory, uint64_t object, uint64_t library_end,
                                    struct cuda_allocator *allocator);

/* Reads anew. False if the figures do not add up, as while the process ends. */
bool cuda_allocator_read(struct memory *memory, const struct cuda_allocator *allocator,
                         size_t device, struct cuda_statistics *out);

/* `properties` is PyTorch's vector of each device's cudaDeviceProp. Leaves `out` empty on failure.
 */
void cuda_device_uuid(struct memory *memory, uint64_t properties, size_t device_count,
                      size_t device, char out[DEVICE_SIZE]);
