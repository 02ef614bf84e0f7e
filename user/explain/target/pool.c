#include "explain/target/pool.h"

#include "explain/target/image.h"

#define ALLOCATOR_SYMBOL  "_ZN3c104cuda20CUDACachingAllocator9allocatorE"
#define PROPERTIES_SYMBOL "_ZN2at4cuda12_GLOBAL__N_117device_propertiesE"
#define VECTOR_BYTES      24

static enum pool_state find_pointer(struct pool *pool, const struct target *target,
                                    bool is_known_to_use_gpu)
{
    const struct region *library = target_library(target, "libc10_cuda.so");
    struct image image;

    if (!library)
        return POOL_ABSENT;
    if (image_open(&image, target, library))
        return POOL_FORBIDDEN;

    uint64_t symbol = image_symbol(&image, ALLOCATOR_SYMBOL);

    pool->pointer = symbol ? symbol + image.bias : 0;
    pool->library_end = image_end(&image) + image.bias;
    image_close(&image);
    /* A job that has not loaded the driver has no pool, whatever its build. */
    return symbol || !(is_known_to_use_gpu || target_library(target, "libcuda.so"))
               ? POOL_UNUSED
               : POOL_UNKNOWN_LAYOUT;
}

/* A stripped build has no such symbol. */
static uint64_t find_properties(const struct target *target)
{
    const struct region *library = target_library(target, "libtorch_cuda.so");
    struct image image;

    if (!library || image_open(&image, target, library))
        return 0;

    uint64_t symbol = image_variable(&image, PROPERTIES_SYMBOL, VECTOR_BYTES);
    uint64_t address = symbol ? symbol + image.bias : 0;

    image_close(&image);
    return address;
}

static void add_if_used(struct pool *pool, struct memory *memory, size_t index)
{
    struct pool_reading *reading = &pool->reading;
    struct cuda_statistics statistics;

    for (size_t i = 0; i < reading->count; i++)
        if (reading->devices[i].index == (int)index)
            return;
    if (cuda_allocator_read(memory, &pool->allocator, index, &statistics) &&
        statistics.totals.reserved_bytes > 0)
        reading->devices[reading->count++] = (struct pool_device){.index = (int)index};
}

void pool_read(struct pool *pool, struct memory *memory)
{
    struct pool_reading *reading = &pool->reading;
    size_t device_count = pool->allocator.device_count;
    uint64_t allocations = 0;
    bool is_whole = true;

    if (!device_count)
        return;
    memory_forget(memory);
    /* A rank sees all the node's GPUs and uses one, so the others take turns. */
    add_if_used(pool, memory, pool->next_unused++ % device_count);
    for (struct pool_device *device = reading->devices; device < reading->devices + reading->count;
         device++) {
        struct cuda_statistics statistics = {POOL_TOTALS_UNKNOWN, 0};

        is_whole &=
            cuda_allocator_read(memory, &pool->allocator, (size_t)device->index, &statistics);
        device->totals = statistics.totals;
        allocations += statistics.allocations;
        if (!device->uuid[0] && pool->properties)
            cuda_device_uuid(memory, pool->properties, device_count, (size_t)device->index,
                             device->uuid);
    }
    if (is_whole)
        pool->allocations = allocations;
}

void pool_search(struct pool *pool, const struct target *target, struct memory *memory,
                 bool is_known_to_use_gpu)
{
    struct pool_reading *reading = &pool->reading;
    bool was_searched = pool->pointer;
    uint64_t allocations = pool->allocations;

    pool->is_own |= is_known_to_use_gpu || !target->reading.forked;
    reading->count = 0;
    reading->state = was_searched ? POOL_UNUSED : find_pointer(pool, target, is_known_to_use_gpu);
    memory_forget(memory);
    if (pool->pointer)
        reading->state = cuda_allocator_find(memory, memory_word(memory, pool->pointer),
                                             pool->library_end, &pool->allocator);
    if (reading->state != POOL_READ)
        return;
    for (size_t index = 0; index < pool->allocator.device_count; index++)
        add_if_used(pool, memory, index);
    pool_read(pool, memory);
    /* A worker can free what it inherited, but only the pool's owner can allocate. */
    pool->is_own |= was_searched && pool->allocations != allocations;
    if (!pool->is_own) {
        *reading = (struct pool_reading){.state = POOL_UNUSED};
        return;
    }
    pool->properties = find_properties(target);
    pool_read(pool, memory);
}
