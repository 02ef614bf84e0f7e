#include "explain/holders/heap.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "explain/holders/census.h"
#include "explain/holders/containers.h"
#include "explain/holders/cycles.h"
#include "explain/holders/largest.h"
#include "explain/holders/values.h"

#define CENSUS_CPU_SECONDS  4.0
#define SEARCH_CPU_SECONDS  1.5
#define MEASURE_CPU_SECONDS 3.0
#define GLANCE_CPU_SECONDS  0.3 /* For measuring before the last look */
#define MAX_FROM_CENSUS     100000
#define MAX_GENERATORS      4096
#define MAX_TENSORS         256 /* From the paths, and as many from the census */
#define MAX_TYPES           30000
#define MAX_CYCLE_TYPES     64
#define NEWEST_OBJECTS      1000
#define MIN_TYPE_GAIN       16

struct type_count {
    uint64_t address, instances;
};

struct heap {
    struct look look;
    const atomic_bool *cancelled;
    struct containers containers;
    struct values values;
    ARRAY_OF(uint64_t) generators, long_containers, tensors, parameters;
    ARRAY_OF(struct type_count) first_counts; /* Empty unless the first census was complete */
    struct address_set lasting_code;
    struct running_frames frames;
    struct heap_findings findings;
};

struct heap *heap_new(const struct python_runtime *runtime, const atomic_bool *cancelled)
{
    struct heap *heap = calloc(1, sizeof(*heap));

    if (heap) {
        heap->look.python.runtime = *runtime;
        heap->cancelled = cancelled;
    }
    return heap;
}

static void clear_grown(struct grown_list *list)
{
    ARRAY_EACH(grown, list)
        holder_release(&grown->holder);
    free(list->items);
    *list = (struct grown_list){0};
}

void heap_free(struct heap *heap)
{
    if (!heap)
        return;
    clear_grown(&heap->findings.grown);
    clear_grown(&heap->findings.largest);
    ARRAY_EACH(type, &heap->findings.types)
        free(type->name);
    free(heap->findings.types.items);
    containers_release(&heap->containers);
    values_release(&heap->values);
    free(heap->frames.items);
    free(heap->generators.items);
    free(heap->long_containers.items);
    free(heap->tensors.items);
    free(heap->parameters.items);
    free(heap->first_counts.items);
    address_set_release(&heap->lasting_code);
    address_set_release(&heap->look.tallies.weights);
    free(heap);
}

struct heap_findings *heap_findings(struct heap *heap)
{
    return &heap->findings;
}

static void count_object(void *context, uint64_t object, struct python_type *type)
{
    struct heap *heap = context;

    type->instances++;
    if ((type->instances & (type->instances - 1)) == 0)
        type->late_instance = object;
    if (type->kind == PYTHON_GENERATOR)
        ARRAY_ADD(&heap->generators, MAX_GENERATORS, object);
    else if (type->is_parameter)
        ARRAY_ADD(&heap->parameters, MAX_FROM_CENSUS, object);
    else if (heap->look.number == 0 && container_is_long(&heap->look.python, object, type))
        ARRAY_ADD(&heap->long_containers, MAX_FROM_CENSUS, object);
    if (type->kind == PYTHON_TENSOR)
        ARRAY_ADD(&heap->tensors, MAX_TENSORS, object);
}

static bool take_census(struct heap *heap)
{
    struct cpu_budget budget = cpu_budget_of(CENSUS_CPU_SECONDS, heap->cancelled);

    heap->generators.count = 0;

    bool complete = census_take(&heap->look.python, &budget, count_object, heap);

    heap->findings.partial |= !complete;
    heap->findings.out_of_time |= budget.spent;
    memory_forget(heap->look.python.memory);
    return complete;
}

static void find_paths(struct heap *heap, bool everywhere)
{
    struct cpu_budget budget = cpu_budget_of(SEARCH_CPU_SECONDS, heap->cancelled);
    struct path_search search = {
        &heap->frames,       heap->generators.items,    heap->generators.count,
        &heap->lasting_code, &heap->values.path_hashes, everywhere};
    struct look *look = &heap->look;

    paths_find(&look->python, &search, &budget, &look->paths);
    heap->findings.partial |= !look->paths.complete;
    heap->findings.out_of_time |= budget.spent;
    ARRAY_EACH(path, &look->paths.list) {
        const struct python_type *type = python_type_of(&look->python, path->last.target);

        if (type && type->kind == PYTHON_TENSOR)
            ARRAY_ADD(&heap->tensors, 2 * MAX_TENSORS, path->last.target);
        if (type && !path->through_item && type->kind < PYTHON_NDARRAY &&
            (type->kind == PYTHON_OTHER || type->kind >= PYTHON_LIST))
            address_set_add(&look->named, path->last.target);
    }
}

static void learn_tensors(struct heap *heap)
{
    struct tally_context *tallies = &heap->look.tallies;

    torch_learn(&tallies->torch, heap->tensors.items, heap->tensors.count);
    if (heap->parameters.count)
        address_set_release(&tallies->weights);
    ARRAY_EACH(parameter, &heap->parameters)
        address_set_add(&tallies->weights,
                        tensor_read(&tallies->torch, tensor_of_object(&tallies->torch, *parameter))
                            .storage.data);
    heap->tensors.count = heap->parameters.count = 0;
}

/* The paths also lead to dicts that the collector does not track. */
static void discover_containers(struct heap *heap)
{
    ARRAY_EACH(path, &heap->look.paths.list)
        containers_watch(&heap->containers, &heap->look, path->last.target, path);
    ARRAY_EACH(container, &heap->long_containers)
        containers_watch(&heap->containers, &heap->look, *container, NULL);
    heap->long_containers.count = 0;
    heap->findings.partial |= heap->containers.too_many;
}

static void list_frames(struct heap *heap)
{
    struct address_set lasting = {0};

    python_list_frames(&heap->look.python, &heap->frames);
    ARRAY_EACH(frame, &heap->frames) {
        uint64_t code = python_frame_code(&heap->look.python, *frame);

        address_set_add(&heap->look.running, *frame);
        if (heap->look.number < DISCOVERY_LOOKS || address_set_has(&heap->lasting_code, code))
            address_set_add(&lasting, code);
    }
    address_set_release(&heap->lasting_code);
    heap->lasting_code = lasting;
}

DEFINE_ORDER(compare_types, struct type_count, ORDER(a->address, b->address))

static void remember_counts(struct heap *heap)
{
    for (struct python_type *type = heap->look.python.types; type; type = type->hh.next)
        ARRAY_ADD(&heap->first_counts, MAX_TYPES,
                  (struct type_count){type->address, type->instances});
    ARRAY_SORT(&heap->first_counts, compare_types);
}

static void sample_object(void *context, uint64_t object, struct python_type *type)
{
    (void)context;
    if (type->sampled < PYTHON_SAMPLES)
        type->samples[type->sampled++] = object;
}

static void compare_counts(struct heap *heap)
{
    struct look *look = &heap->look;
    double seconds = MAX(look->seconds.at[LAST_LOOK] - look->seconds.at[0], 1e-3);
    size_t tried = 0;

    census_visit_newest(&look->python, &look->tallies.budget, NEWEST_OBJECTS, sample_object, NULL);
    for (struct python_type *type = look->python.types; type; type = type->hh.next) {
        const struct type_count *first =
            bsearch(&(struct type_count){type->address, 0}, heap->first_counts.items,
                    heap->first_counts.count, sizeof(*first), compare_types);
        double before = first ? (double)first->instances : 0;
        double gain = (double)type->instances - before;

        if (gain >= MIN_TYPE_GAIN && tried++ < MAX_CYCLE_TYPES)
            cycles_describe(look, type, gain, &heap->findings.grown);
        /* Common types swing by a few percent with the garbage that awaits collection. */
        if (gain >= MAX(MIN_TYPE_GAIN, before / 20))
            ARRAY_ADD(&heap->findings.types, MAX_TYPES,
                      (struct growing_type){0, strdup(type->name), (double)type->instances,
                                            gain / seconds});
    }
}

static void describe(struct heap *heap, bool has_counts)
{
    struct look *look = &heap->look;
    bool is_last = look->number == LAST_LOOK;

    look->tallies.budget =
        cpu_budget_of(is_last ? MEASURE_CPU_SECONDS : GLANCE_CPU_SECONDS, heap->cancelled);
    clear_grown(&heap->findings.grown);
    values_describe(&heap->values, look, &heap->findings.grown);
    containers_describe(&heap->containers, look, &heap->findings.grown);
    if (!is_last)
        return;
    heap->findings.partial |= look->tallies.budget.spent;
    heap->findings.out_of_time |= look->tallies.budget.spent;
    if (has_counts)
        compare_counts(heap);
    look->tallies.budget = cpu_budget_of(MEASURE_CPU_SECONDS / 2, heap->cancelled);
    largest_describe(look, &heap->findings.largest);
    heap->findings.collector_is_off = !cycles_collector_is_on(&look->python);
    heap->findings.finished = true;
    containers_release(&heap->containers);
}

void heap_look(struct heap *heap, struct memory *memory)
{
    struct look *look = &heap->look;
    bool is_whole = look->number == 0 || look->number == LAST_LOOK;

    if (look->number == HEAP_LOOKS)
        return;
    look->python.memory = memory;
    torch_read_through(&look->tallies.torch, memory);
    memory_forget(memory);

    bool has_counts = is_whole && take_census(heap);

    if (has_counts && look->number == 0)
        remember_counts(heap);
    list_frames(heap);
    find_paths(heap, is_whole);
    look->seconds.at[look->number] = clock_boot_seconds();
    if (look->number < DISCOVERY_LOOKS)
        discover_containers(heap);
    learn_tensors(heap);
    if (look->number > 0)
        containers_read_lengths(&heap->containers, look);
    values_read(&heap->values, look);
    if (look->number > 0)
        describe(heap, has_counts && heap->first_counts.count);
    free(look->paths.list.items);
    look->paths = (struct paths){0};
    address_set_release(&look->named);
    address_set_release(&look->running);
    torch_read_through(&look->tallies.torch, NULL);
    python_forget(&look->python);
    look->python.memory = NULL;
    look->number++;
}
