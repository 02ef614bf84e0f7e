#include "explain/holders/heap.h"

#include <stdlib.h>
#include <string.h>

#include "explain/holders/census.h"
#include "explain/holders/paths.h"

#define CENSUS_CPU_SECONDS 4.0
#define SEARCH_CPU_SECONDS 1.5
#define DISCOVERY_LOOKS    3 /* A job that has just begun makes its containers during these */
#define MAX_WATCHED        300000
#define MAX_FROM_CENSUS    100000
#define MAX_GENERATORS     4096
#define MAX_CONTAINERS     1024
#define MAX_TYPES          30000
#define MIN_CENSUS_LENGTH  16 /* Shorter containers are watched only if they have a name */
#define MAX_REFERENCES     (1 << 20)
#define COUNT_BITS         ((1ULL << 48) - 1)
#define MIN_GAIN           3
#define MIN_TYPE_GAIN      16

/*
 * Among many temporaries that take turns at one address, some will seem to grow. A container is
 * taken to be the same one throughout only if it keeps its oldest item, or its path.
 */
struct watched {
    uint64_t address, type;
    uint64_t oldest_item;
    int32_t lengths[HEAP_LOOKS];
    uint32_t path_hash;
    bool oldest_changed, path_kept;
};

struct type_count {
    uint64_t address, instances;
};

struct heap {
    struct python python;
    const atomic_bool *cancelled;
    int look;
    double look_seconds[HEAP_LOOKS];
    ARRAY_OF(struct watched) watched;
    struct address_set watched_addresses;
    ARRAY_OF(uint64_t) generators, long_containers;
    ARRAY_OF(struct type_count) first_counts; /* Empty unless the first census was complete */
    struct address_set lasting_code, running_code;
    struct heap_findings findings;
};

struct heap *heap_new(const struct python_runtime *runtime, const atomic_bool *cancelled)
{
    struct heap *heap = calloc(1, sizeof(*heap));

    if (heap) {
        heap->python.runtime = *runtime;
        heap->cancelled = cancelled;
    }
    return heap;
}

void heap_free(struct heap *heap)
{
    if (!heap)
        return;
    ARRAY_EACH(container, &heap->findings.containers)
        holder_release(&container->holder);
    ARRAY_EACH(type, &heap->findings.types)
        free(type->name);
    free(heap->findings.containers.items);
    free(heap->findings.types.items);
    free(heap->watched.items);
    free(heap->generators.items);
    free(heap->long_containers.items);
    free(heap->first_counts.items);
    address_set_release(&heap->watched_addresses);
    address_set_release(&heap->lasting_code);
    free(heap);
}

struct heap_findings *heap_findings(struct heap *heap)
{
    return &heap->findings;
}

static int32_t length_of(struct heap *heap, uint64_t object, const struct python_type *type)
{
    /* A pool that was given to smaller objects can keep a type, between what are now pointers. */
    if (!type || type->kind == PYTHON_TUPLE ||
        (python_word(&heap->python, object) & COUNT_BITS) > MAX_REFERENCES)
        return -1;
    return (int32_t)MIN(python_length(&heap->python, object, type), INT32_MAX);
}

static void watch(struct heap *heap, uint64_t object, const struct python_type *type,
                  const struct path *path)
{
    int32_t length = length_of(heap, object, type);

    if (length < (path ? 0 : MIN_CENSUS_LENGTH) ||
        address_set_has(&heap->watched_addresses, object))
        return;

    struct watched *watched = ARRAY_ADD(&heap->watched, MAX_WATCHED, (struct watched){0});

    if (!watched) {
        heap->findings.partial = true;
        return;
    }
    address_set_add(&heap->watched_addresses, object);
    watched->address = object;
    watched->type = type->address;
    watched->path_hash = path ? path->hash : 0;
    for (int i = 0; i < HEAP_LOOKS; i++)
        watched->lengths[i] = i == heap->look ? length : -1;
}

static void count_object(void *context, uint64_t object, struct python_type *type)
{
    struct heap *heap = context;

    type->instances++;
    if (type->kind == PYTHON_GENERATOR) {
        ARRAY_ADD(&heap->generators, MAX_GENERATORS, object);
    } else if (heap->look == 0 && length_of(heap, object, type) >= MIN_CENSUS_LENGTH) {
        ARRAY_ADD(&heap->long_containers, MAX_FROM_CENSUS, object);
    }
}

static bool take_census(struct heap *heap)
{
    struct cpu_budget budget = cpu_budget_of(CENSUS_CPU_SECONDS, heap->cancelled);

    heap->generators.count = 0;

    bool complete = census_take(&heap->python, &budget, count_object, heap);

    heap->findings.partial |= !complete;
    heap->findings.out_of_time |= budget.spent;
    memory_forget(heap->python.memory);
    return complete;
}

static void find_paths(struct heap *heap, bool own_only, struct paths *paths)
{
    struct cpu_budget budget = cpu_budget_of(SEARCH_CPU_SECONDS, heap->cancelled);
    struct path_search search = {heap->generators.items, heap->generators.count,
                                 &heap->lasting_code, own_only};

    paths_find(&heap->python, &search, &budget, paths);
    heap->findings.partial |= !paths->complete;
    heap->findings.out_of_time |= budget.spent;
}

/* The paths also lead to dicts that the collector does not track. */
static void discover(struct heap *heap)
{
    struct paths paths;

    find_paths(heap, heap->look > 0, &paths);
    ARRAY_EACH(path, &paths.list)
        watch(heap, path->last.target, python_type_of(&heap->python, path->last.target), path);
    free(paths.list.items);
    ARRAY_EACH(container, &heap->long_containers)
        watch(heap, *container, python_type_of(&heap->python, *container), NULL);
    heap->long_containers.count = 0;
}

static void note_oldest(void *context, const struct reference *reference)
{
    struct watched *watched = context;
    uint64_t item =
        reference->kind == REFERENCE_KEY && reference->label ? reference->label : reference->target;

    watched->oldest_changed |= watched->oldest_item && watched->oldest_item != item;
    watched->oldest_item = item;
}

static void read_lengths(struct heap *heap)
{
    ARRAY_EACH(watched, &heap->watched) {
        const struct python_type *type = python_type_of(&heap->python, watched->address);
        int32_t *length = &watched->lengths[heap->look];

        if (!type || type->address != watched->type)
            continue;
        *length = length_of(heap, watched->address, type);
        /* A set has no order. */
        if (*length <= length[-1] || type->kind == PYTHON_SET || watched->oldest_changed)
            continue;
        /* Its items may have moved since its page was read. */
        memory_forget(heap->python.memory);
        python_visit_items(&heap->python, watched->address, type, OLDEST_ITEMS, 1,
                           &(struct visitor){note_oldest, watched});
    }
}

static void note_running(void *context, uint64_t frame)
{
    struct heap *heap = context;
    uint64_t code = python_frame_code(&heap->python, frame);

    if (heap->look < DISCOVERY_LOOKS || address_set_has(&heap->lasting_code, code))
        address_set_add(&heap->running_code, code);
}

static void note_lasting_frames(struct heap *heap)
{
    paths_each_frame(&heap->python, note_running, heap);
    address_set_release(&heap->lasting_code);
    heap->lasting_code = heap->running_code;
    heap->running_code = (struct address_set){0};
}

static int first_known(const int32_t lengths[HEAP_LOOKS])
{
    int first = 0;

    while (first < DISCOVERY_LOOKS - 1 && lengths[first] < 0)
        first++;
    return first;
}

bool heap_lengths_grow(const int32_t lengths[HEAP_LOOKS])
{
    int first = first_known(lengths), last = HEAP_LOOKS - 1, rises = 0;
    int64_t gain = (int64_t)lengths[last] - lengths[first];

    for (int i = first; i < last; i++) {
        if (lengths[i] < 0 || (int64_t)lengths[i] - lengths[i + 1] > MIN(gain, lengths[i]) / 10)
            return false;
        rises += lengths[i + 1] > lengths[i];
    }
    return gain >= MIN_GAIN && 2 * rises >= last - first && lengths[last] > lengths[last - 3];
}

static double items_per_second(const struct heap *heap, const struct watched *watched)
{
    int first = first_known(watched->lengths), last = HEAP_LOOKS - 1;

    return (watched->lengths[last] - watched->lengths[first]) /
           MAX(heap->look_seconds[last] - heap->look_seconds[first], 1e-3);
}

DEFINE_ORDER(compare_lengths, struct watched,
             ORDER(b->lengths[HEAP_LOOKS - 1], a->lengths[HEAP_LOOKS - 1]))

/* Leaves only the containers that grew, and describes them in the same order. */
static void describe_grown(struct heap *heap)
{
    struct python *python = &heap->python;
    size_t count = 0;

    ARRAY_EACH(watched, &heap->watched)
        if (heap_lengths_grow(watched->lengths))
            heap->watched.items[count++] = *watched;
    heap->watched.count = count;
    ARRAY_SORT(&heap->watched, compare_lengths);
    count = 0;
    ARRAY_EACH(watched, &heap->watched) {
        if (heap->cancelled && *heap->cancelled) {
            heap->findings.partial = heap->findings.out_of_time = true;
            break;
        }
        memory_forget(python->memory);

        const struct python_type *type = python_type_of(python, watched->address);
        uint64_t length = (uint64_t)watched->lengths[HEAP_LOOKS - 1];

        if (!type || (type->kind == PYTHON_DEQUE &&
                      python_word(python, watched->address + DEQUE_MAX_LENGTH) == length))
            continue;

        struct grown_container *grown =
            ARRAY_ADD(&heap->findings.containers, MAX_CONTAINERS, (struct grown_container){0});

        if (!grown)
            break;
        /* A table that is enlarged while we read it gives nothing, but only once. */
        for (int attempt = 0; attempt < 3 && !*grown->items.type; attempt++) {
            grown->items = items_summarise(python, watched->address, type);
            memory_forget(python->memory);
        }
        grown->holder = (struct holder){
            .type = strdup(type->name),
            .item_type = *grown->items.type ? strdup(grown->items.type) : NULL,
            .items = (double)length,
            .items_per_second = items_per_second(heap, watched),
            .bytes_per_item = grown->items.bytes,
        };
        heap->watched.items[count++] = *watched;
    }
    heap->watched.count = count;
}

static void name_grown(struct heap *heap)
{
    struct paths paths;

    if (!heap->watched.count)
        return;
    address_set_release(&heap->watched_addresses);
    ARRAY_EACH(watched, &heap->watched)
        address_set_add(&heap->watched_addresses, watched->address);
    find_paths(heap, false, &paths);
    ARRAY_EACH(path, &paths.list) {
        if (!address_set_has(&heap->watched_addresses, path->last.target))
            continue;
        for (size_t i = 0; i < heap->watched.count; i++) {
            struct grown_container *grown = &heap->findings.containers.items[i];

            if (heap->watched.items[i].address != path->last.target || grown->holder.name)
                continue;
            paths_name(&heap->python, &paths, path, &grown->holder);
            grown->own = path->own;
            heap->watched.items[i].path_kept = path->hash == heap->watched.items[i].path_hash;
            if (path->last.kind == REFERENCE_CACHE) {
                free(grown->holder.type);
                grown->holder.type = strdup("lru_cache");
            }
        }
    }
    free(paths.list.items);
}

/* Reads each length once more, since the walks have given a temporary time to go. */
static void drop_temporaries(struct heap *heap)
{
    struct grown_container *containers = heap->findings.containers.items;
    size_t count = 0;

    memory_forget(heap->python.memory);
    for (size_t i = 0; i < heap->watched.count; i++) {
        const struct watched *watched = &heap->watched.items[i];
        const struct python_type *type = python_type_of(&heap->python, watched->address);

        if ((watched->path_kept || !watched->oldest_changed) && type &&
            type->address == watched->type &&
            length_of(heap, watched->address, type) >= watched->lengths[HEAP_LOOKS - 2])
            containers[count++] = containers[i];
        else
            holder_release(&containers[i].holder);
    }
    heap->findings.containers.count = count;
}

DEFINE_ORDER(compare_types, struct type_count, ORDER(a->address, b->address))

static void remember_counts(struct heap *heap)
{
    for (struct python_type *type = heap->python.types; type; type = type->hh.next)
        ARRAY_ADD(&heap->first_counts, MAX_TYPES,
                  (struct type_count){type->address, type->instances});
    ARRAY_SORT(&heap->first_counts, compare_types);
}

static void compare_counts(struct heap *heap)
{
    double seconds = MAX(heap->look_seconds[HEAP_LOOKS - 1] - heap->look_seconds[0], 1e-3);

    for (struct python_type *type = heap->python.types; type; type = type->hh.next) {
        const struct type_count *first =
            bsearch(&(struct type_count){type->address, 0}, heap->first_counts.items,
                    heap->first_counts.count, sizeof(*first), compare_types);
        double before = first ? (double)first->instances : 0;
        double gain = (double)type->instances - before;

        /* Common types swing by a few percent with the garbage that awaits collection. */
        if (gain >= MAX(MIN_TYPE_GAIN, before / 20))
            ARRAY_ADD(&heap->findings.types, MAX_TYPES,
                      (struct growing_type){0, strdup(type->name), (double)type->instances,
                                            gain / seconds});
    }
}

void heap_look(struct heap *heap, struct memory *memory, double now_seconds)
{
    if (heap->look == HEAP_LOOKS)
        return;
    heap->python.memory = memory;
    heap->look_seconds[heap->look] = now_seconds;
    memory_forget(memory);
    read_lengths(heap);
    note_lasting_frames(heap);
    if (heap->look == 0 && take_census(heap))
        remember_counts(heap);
    if (heap->look < DISCOVERY_LOOKS)
        discover(heap);
    if (heap->look == HEAP_LOOKS - 1) {
        describe_grown(heap);
        if (take_census(heap) && heap->first_counts.count)
            compare_counts(heap);
        name_grown(heap);
        drop_temporaries(heap);
        heap->findings.finished = true;
    }
    python_forget(&heap->python);
    heap->python.memory = NULL;
    heap->look++;
}
