#include "remote/data_search.h"

#include <string.h>

#include "base/text.h"
#include "remote/malloc_block.h"

#define MAX_OBJECTS         256
#define MAX_OBJECT_BYTES    1024
#define MAX_ITEM_BYTES      16
#define MAX_NUMBER          (1ULL << 40)
#define POOL_ALIGNMENT      64
#define MIN_POOL_BYTES      4
#define MIN_POOL_ITEMS      1024 /* A smaller number may be the owner's count of references */
#define SMALL_BYTES         256  /* Under this, chance soon finds a number that fits a block */
#define SHARED_COUNTS_BYTES 16   /* make_shared() puts these before the object */
#define MAX_OWNERS          8
#define ENOUGH_FAILURES     32 /* For a type in which no data was ever found */
#define ENOUGH_VOTES        8

struct object {
    struct memory *memory;
    bool is_owner, is_template;
    uint64_t item_bytes; /* Of what a template holds; 0 if that is unknown */
    uint64_t words[MAX_OBJECT_BYTES / 8];
    size_t count;
};

struct pending {
    struct malloc_block block;
    struct data_route route;
};

static bool has_class(struct memory *memory, uint64_t address)
{
    char name[CXX_NAME_BYTES];
    const struct region *vtable = memory_region(memory, memory_word(memory, address));

    return vtable && vtable->inode && *cxx_class_name(memory, address, name);
}

/* A mangled name ends with the template's argument, which is one letter for a built-in type. */
static uint64_t item_bytes_of(const char *class_name)
{
    static const char *const types_by_doubling_size[][4] = {
        {"*I[abch]EE", "*float8_e*"},
        {"*I[st]EE", "*4halfEEE", "*8bfloat16EEE"},
        {"*I[fij]EE"},
        {"*I[dlmxy]EE", "*7complexIfEEE"},
        {"*7complexIdEEE"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(types_by_doubling_size); i++)
        if (text_matches_any(class_name, types_by_doubling_size[i]))
            return 1ULL << i;
    return 0;
}

static void read_object(struct data_query *query, struct malloc_block block, struct object *object)
{
    /* Without this test, any hash table with its count of buckets would pass for an owner. */
    static const char *const owners[] = {
        "N*AllocationE",    "N*StorageE",   "N*StorageImplE", "N*AlignedMemoryE",
        "N*DeviceAddressE", "N*BufferI*EE", "N*DataImplI*EE", NULL};
    char text[CXX_NAME_BYTES];
    const char *name = cxx_class_name(query->memory, block.address, text);

    if (text_starts_with(name, "St23_Sp_counted_ptr_inplace"))
        name = cxx_class_name(query->memory, block.address + SHARED_COUNTS_BYTES, text);
    *object =
        (struct object){query->memory, text_matches_any(name, owners), text_ends_with(name, "EE"),
                        .count = MIN(block.bytes, MAX_OBJECT_BYTES) / 8};
    object->item_bytes = object->is_owner ? item_bytes_of(name) : 0;
    memory_read(query->memory, block.address, object->words, 8 * object->count);
    query->objects_read++;
}

/* An owner knows the size of its data. Each of these gives the bytes, if `number` fits; or 0. */
typedef uint64_t data_test(const struct object *owner, struct malloc_block block, uint64_t number);

/* The number counts bytes, or items. */
static uint64_t bytes_in_block(const struct object *owner, struct malloc_block block,
                               uint64_t number)
{
    (void)owner;
    for (uint64_t bytes = number; block.bytes >= SMALL_BYTES && bytes <= number * MAX_ITEM_BYTES;
         bytes *= 2)
        if (bytes <= block.bytes && block.bytes - bytes < MIN(block.slack, bytes))
            return bytes;
    return 0;
}

/* A large header may be a pool's own, or old data in one: 1.0f and a zero read as 1 GB. */
static bool is_outside_pools(struct malloc_block block)
{
    return block.bytes && block.bytes < MIB;
}

/* A piece of a framework's own pool has no header, unless it is the first and has the pool's. */
static uint64_t bytes_in_pool(const struct object *owner, struct malloc_block block,
                              uint64_t number)
{
    const struct region *region = memory_region(owner->memory, block.address);
    uint64_t room = block.bytes ?: region ? region->end - block.address : GIB;

    if (region && !region->writable)
        return 0;
    if (block.address % POOL_ALIGNMENT || is_outside_pools(block) ||
        is_outside_pools(malloc_block_at(owner->memory, block.address - SHARED_COUNTS_BYTES)))
        return 0;
    /* A template counts items of its type, and any other owner counts bytes. */
    if (number < (owner->is_template ? MIN_POOL_ITEMS : MIN_POOL_BYTES))
        return 0;

    uint64_t bytes = owner->is_template ? number * owner->item_bytes : number;

    /* An executable at a fixed address has a low heap, whose addresses would pass for sizes. */
    return bytes <= room && !has_class(owner->memory, number) ? bytes : 0;
}

static uint64_t bytes_in_small_block(const struct object *owner, struct malloc_block block,
                                     uint64_t number)
{
    (void)owner;
    return block.bytes < SMALL_BYTES && number <= block.bytes ? block.bytes : 0;
}

static data_test *const surest_first[] = {bytes_in_block, bytes_in_pool, bytes_in_small_block};

static struct storage test_words(const struct object *owner, data_test *test, size_t data_word,
                                 size_t number_word)
{
    /* The first word points to the owner's vtable. */
    if (!number_word || MAX(data_word, number_word) >= owner->count)
        return (struct storage){0};

    uint64_t data = owner->words[data_word], number = owner->words[number_word];

    if (!number || number > MAX_NUMBER || !malloc_may_have(owner->memory, data))
        return (struct storage){0};

    struct malloc_block block = malloc_block_at(owner->memory, data);

    block.address = data;

    uint64_t bytes = test(owner, block, number);

    return bytes && !has_class(owner->memory, data) ? (struct storage){data, bytes, HOST_DEVICE}
                                                    : (struct storage){0};
}

/* A GPU's memory lies in regions that the host cannot write, or in those of a device's file. */
static bool points_to_device(const struct object *owner)
{
    for (size_t at = 0; at < owner->count; at++) {
        const struct region *region = memory_region(owner->memory, owner->words[at]);

        if (region && owner->words[at] % POOL_ALIGNMENT == 0 &&
            (region->inode ? text_starts_with(region->path, "/dev/nvidia") : !region->writable) &&
            !malloc_block_at(owner->memory, owner->words[at]).bytes)
            return true;
    }
    return false;
}

/* Tries each word with the others, the nearest first, and notes in `route` the two that fit. */
static struct storage find_words(const struct object *owner, struct data_route *route)
{
    for (size_t test = 0; test < ARRAY_SIZE(surest_first); test++) {
        for (size_t at = 0; at < owner->count; at++) {
            size_t steps = malloc_may_have(owner->memory, owner->words[at]) ? 2 * owner->count : 0;

            for (size_t step = 0; step < steps; step++) {
                size_t other = step % 2 ? at - step / 2 - 1 : at + step / 2 + 1;
                struct storage data = test_words(owner, surest_first[test], at, other);

                route->data_word = (uint8_t)at;
                route->number_word = (uint8_t)other;
                if (data.bytes)
                    return data;
            }
        }
    }
    return (struct storage){0};
}

static bool is_queued(const struct pending *queue, size_t count, uint64_t address)
{
    for (size_t i = 0; i < count; i++)
        if (queue[i].block.address == address)
            return true;
    return false;
}

/* Follows pointers breadth first, to the nearest owner of data. */
static struct storage search(struct data_query *query, struct data_route *route)
{
    struct pending queue[MAX_OBJECTS] = {
        {{query->body, query->body_bytes, 0}, {.type = query->type}}};
    struct storage data = {0};
    struct object object;

    for (size_t next = 0, queued = 1, owners = 0; next < queued && !data.bytes; next++) {
        *route = queue[next].route;
        read_object(query, queue[next].block, &object);
        if (object.is_owner && (owners++ == MAX_OWNERS || points_to_device(&object)))
            break;
        if (object.is_owner)
            data = find_words(&object, route);
        for (size_t at = 0; at < object.count && queued < MAX_OBJECTS &&
                            route->depth < DATA_ROUTE_STEPS && !data.bytes;
             at++) {
            struct pending more = {malloc_block_at(query->memory, object.words[at]), *route};

            more.route.steps[more.route.depth++] = (uint8_t)at;
            if (more.block.bytes && more.block.bytes <= MAX_OBJECT_BYTES &&
                !is_queued(queue, queued, more.block.address))
                queue[queued++] = more;
        }
    }
    return data;
}

static struct storage follow(struct data_query *query, const struct data_route *route)
{
    uint64_t address = query->body;
    struct storage data = {0};
    struct object owner;

    for (size_t i = 0; i < route->depth; i++)
        address = memory_word(query->memory, address + 8ULL * route->steps[i]);
    read_object(query, malloc_block_at(query->memory, address), &owner);
    for (size_t i = 0; owner.is_owner && i < ARRAY_SIZE(surest_first) && !data.bytes; i++)
        data = test_words(&owner, surest_first[i], route->data_word, route->number_word);
    return data;
}

static void vote(struct data_routes *routes, const struct data_route *route)
{
    struct data_route *same = routes->list, *end = routes->list + routes->count;

    while (same < end &&
           (same->type != route->type || same->depth != route->depth ||
            memcmp(same->steps, route->steps, route->depth) != 0 ||
            same->data_word != route->data_word || same->number_word != route->number_word))
        same++;
    if (same == end && routes->count == DATA_MAX_ROUTES)
        return;
    if (same == end)
        routes->list[routes->count++] = *route;
    same->votes++;
}

/* A route with no steps stands for a search that failed, and any other beats it. NULL if none. */
static const struct data_route *best_route(const struct data_routes *routes, uint64_t type)
{
    const struct data_route *best = NULL;

    for (const struct data_route *route = routes->list; route < routes->list + routes->count;
         route++)
        if (route->type == type &&
            (!best || !best->depth || (route->depth && route->votes > best->votes)))
            best = route;
    return best;
}

struct storage data_search(struct data_routes *routes, struct data_query *query)
{
    const struct data_route *best = best_route(routes, query->type);
    struct storage usual = best && best->depth ? follow(query, best) : (struct storage){0};
    struct data_route route;

    if (best &&
        (best->depth ? usual.bytes && best->votes >= ENOUGH_VOTES : best->votes >= ENOUGH_FAILURES))
        return usual;

    struct storage nearest = search(query, &route);

    vote(routes, nearest.bytes ? &route : &(struct data_route){.type = query->type});
    return usual.bytes ? usual : nearest;
}
