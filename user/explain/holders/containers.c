#include "explain/holders/containers.h"

#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "explain/holders/items.h"
#include "explain/holders/names.h"
#include "explain/python/lookup.h"

#define MAX_WATCHED         300000
#define MAX_DESCRIBED       1024
#define MAX_ATTEMPTS        5
#define SORT_PAUSE_SECONDS  0.02
#define MAX_THOROUGH        16
#define MIN_NAMELESS_LENGTH 16

struct candidate {
    struct container *container;
    const struct path *path;
    struct grown grown;
};

struct candidates {
    ARRAY_OF(struct candidate);
};

void containers_release(struct containers *containers)
{
    free(containers->watched.items);
    address_set_release(&containers->addresses);
    address_set_release(&containers->variables);
    *containers = (struct containers){0};
}

static int32_t length_of(struct python *python, uint64_t object, const struct python_type *type)
{
    return (int32_t)MIN(python_length(python, object, type), INT32_MAX);
}

bool container_is_long(struct python *python, uint64_t object, const struct python_type *type)
{
    return type->kind != PYTHON_TUPLE && length_of(python, object, type) >= MIN_NAMELESS_LENGTH;
}

/* What the path's variable refers to now. */
static uint64_t current_target(struct python *python, const struct path *path)
{
    memory_forget_page(python->memory, path->last.field);

    uint64_t target = python_field(python, path->last.field);

    memory_forget_page(python->memory, target);
    return target;
}

void containers_watch(struct containers *containers, struct look *look, uint64_t object,
                      const struct path *path)
{
    bool is_variable = path && path->own && !path->through_item;

    object = is_variable ? current_target(&look->python, path) : object;

    const struct python_type *type = python_type_of(&look->python, object);
    int32_t length = length_of(&look->python, object, type);

    if (length < 0 || (type->kind == PYTHON_TUPLE && !is_variable) ||
        address_set_has(&containers->addresses, object) ||
        (is_variable && !address_set_add(&containers->variables, path->hash)))
        return;

    struct container *container =
        ARRAY_ADD(&containers->watched, MAX_WATCHED,
                  (struct container){object, type->address, .path_hash = path ? path->hash : 0,
                                     .is_variable = is_variable});

    containers->too_many |= !container;
    if (!container)
        return;
    address_set_add(&containers->addresses, object);
    for (int i = 0; i < HEAP_LOOKS; i++)
        container->lengths[i] = i == look->number ? length : -1;
}

static void note_oldest(void *context, const struct reference *reference)
{
    struct container *container = context;
    uint64_t item =
        reference->kind == REFERENCE_KEY && reference->label ? reference->label : reference->target;

    container->oldest_changed |= container->oldest_item && container->oldest_item != item;
    container->oldest_item = item;
}

static const struct python_type *type_if_same(struct python *python,
                                              const struct container *container)
{
    const struct python_type *type = python_type_of(python, container->address);

    return type && type->address == container->type ? type : NULL;
}

/* sort() empties a list while it works, and marks it so. */
static bool is_being_sorted(struct python *python, const struct container *container)
{
    return python_is(python, container->address, PYTHON_LIST) &&
           python_word(python, container->address + LIST_ALLOCATED) == UINT64_MAX;
}

/* As after `rows = rows + more`. Returns whether it had to move. */
static bool follow_if_replaced(struct python *python, struct container *container,
                               const struct path *path)
{
    uint64_t before = container->address, now = current_target(python, path);

    if (python_word(python, now + OBJECT_TYPE) == container->type)
        container->address = now;
    /* A few addresses take turns, so each chance to see a difference is used. */
    container->was_replaced |= container->address != before || path->last.target != before;
    return container->address != before;
}

static void read_length(struct python *python, struct container *container, int look)
{
    const struct python_type *type = type_if_same(python, container);
    int32_t *length = &container->lengths[look];

    *length = length_of(python, container->address, type);
    if (is_being_sorted(python, container))
        *length = length[-1];
    /* A set has no order. */
    if (!type || *length <= length[-1] || type->kind == PYTHON_SET || container->oldest_changed)
        return;
    /* Its items may have moved since its page was read. */
    memory_forget(python->memory);
    python_visit_items(python, container->address, type, OLDEST_ITEMS, 1,
                       &(struct visitor){note_oldest, container});
}

/* A reading counts only if the container was not replaced, and freed, in the midst of it. */
static void read_variable(struct python *python, struct container *container,
                          const struct path *path, int look)
{
    struct container reading;

    for (int attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
        follow_if_replaced(python, container, path);
        reading = *container;
        read_length(python, &reading, look);
        if (!follow_if_replaced(python, container, path) && reading.lengths[look] >= 0)
            break;
    }
    *container = reading;
}

struct variable {
    uint64_t hash;
    const struct path *path;
};

DEFINE_ORDER(compare_variables, struct variable, ORDER(a->hash, b->hash))

void containers_read_lengths(struct containers *containers, struct look *look)
{
    struct python *python = &look->python;
    ARRAY_OF(struct variable) variables = {0};

    ARRAY_EACH(path, &look->paths.list)
        if (path->own && !path->through_item)
            ARRAY_ADD(&variables, MAX_WATCHED, (struct variable){path->hash, path});
    ARRAY_SORT(&variables, compare_variables);
    memory_forget(python->memory);
    ARRAY_EACH(container, &containers->watched) {
        const struct variable *variable =
            container->is_variable && variables.count
                ? bsearch(&(struct variable){container->path_hash, NULL}, variables.items,
                          variables.count, sizeof(*variable), compare_variables)
                : NULL;

        if (variable)
            read_variable(python, container, variable->path, look->number);
        else if (container->was_replaced)
            container->lengths[look->number] = container->lengths[look->number - 1];
        else
            read_length(python, container, look->number);
    }
    free(variables.items);
}

static struct series lengths_of(const struct container *container)
{
    struct series series;

    for (int i = 0; i < HEAP_LOOKS; i++)
        series.at[i] = container->lengths[i];
    return series;
}

DEFINE_ORDER(compare_addresses, struct candidate,
             ORDER(a->container->address, b->container->address))

static void find_candidates(const struct containers *containers, const struct look *look,
                            struct candidates *candidates)
{
    ARRAY_EACH(container, &containers->watched) {
        struct series lengths = lengths_of(container);
        enum growth growth = series_growth(&lengths, look->number);

        if (growth)
            ARRAY_ADD(candidates, MAX_WATCHED,
                      (struct candidate){container, .grown = {holder_unknown(), .growth = growth}});
    }
    ARRAY_SORT(candidates, compare_addresses);
    ARRAY_EACH(path, &look->paths.list) {
        size_t at = FIRST_WHERE(candidate, candidates->items, candidates->count,
                                candidate->container->address >= path->last.target);

        /* A later one can only be a stale frame's, whose memory another call has taken over. */
        if (at < candidates->count && !candidates->items[at].path &&
            candidates->items[at].container->address == path->last.target)
            candidates->items[at].path = path;
    }
    /* One that is replaced may have moved again since its path was found. */
    ARRAY_EACH(candidate, candidates) {
        for (size_t i = 0; candidate->container->was_replaced && i < look->paths.list.count; i++)
            if (look->paths.list.items[i].hash == candidate->container->path_hash)
                candidate->path = &look->paths.list.items[i];
    }
}

static bool is_temporary(struct look *look, const struct candidate *candidate)
{
    const struct container *container = candidate->container;
    bool path_kept = candidate->path && candidate->path->hash == container->path_hash;

    /* Its length is read once more, since the walks have given a temporary time to go. */
    return (container->oldest_changed && (!path_kept || container->was_replaced)) ||
           length_of(&look->python, container->address, type_if_same(&look->python, container)) <
               MAX(container->lengths[look->number - 1], 1);
}

static struct watched_word word_of(const struct candidate *candidate,
                                   const struct python_type *type)
{
    const struct container *container = candidate->container;
    uint64_t holder = container->is_variable ? container->path_hash : container->address;

    if (container->was_replaced && candidate->path)
        return (struct watched_word){candidate->path->last.field, false, holder};
    return (struct watched_word){
        container->address + (type->kind == PYTHON_SET ? SET_USED : OBJECT_SIZE), true, holder};
}

/* Returns false for a temporary. */
static bool measure_candidate(struct look *look, struct candidate *candidate, enum effort effort)
{
    const struct container *container = candidate->container;
    struct series lengths = lengths_of(container);
    struct grown *grown = &candidate->grown;
    bool is_there = false;

    /* One that is enlarged or replaced while we read it gives nothing, but seldom twice. */
    for (int attempt = 0; attempt == 0 || (attempt < MAX_ATTEMPTS && !grown->holder.item_type);
         attempt++) {
        memory_forget(look->python.memory);
        holder_release(&grown->holder);
        grown->holder = holder_unknown();
        if (container->was_replaced && candidate->path)
            follow_if_replaced(&look->python, candidate->container, candidate->path);

        const struct python_type *type = type_if_same(&look->python, container);

        is_there = type && !is_temporary(look, candidate);
        if (!is_there && is_being_sorted(&look->python, container))
            clock_pause(SORT_PAUSE_SECONDS);
        else if (!is_there && !container->was_replaced)
            break;
        if (!is_there)
            continue;

        struct measure measure = measure_begin(look, effort);

        grown->own = candidate->path && candidate->path->own;
        grown->word = word_of(candidate, type);
        grown->holder.type = strdup(type->name);
        grown->holder.items = (double)python_length(&look->python, container->address, type);
        grown->holder.items_per_second = series_rate(&lengths, &look->seconds, look->number);
        items_measure(&measure, container->address, type,
                      (uint64_t)series_gain(&lengths, look->number), grown);
    }
    /* One that is emptied now and then can be longer at each look by chance. */
    if (container->oldest_changed)
        grown->growth = GROWTH_DOUBTFUL;
    return is_there;
}

/* Before 3.7.3 the bound is an int before the dict's field, and from then on a word after it. */
static int64_t lru_max_size(struct python *python, uint64_t dict_field)
{
    uint64_t old = python_word(python, dict_field - LRU_DICT_TO_MAX_SIZE);

    if (python->runtime.layout->minor < 8 && python_is(python, old, PYTHON_NUMBER))
        return python_small_int(python, old);
    return (int64_t)python_word(python, dict_field + LRU_DICT_TO_MAX_SIZE);
}

/* A deque's maxlen, an lru_cache's maxsize, or that of the queue or cache that it is part of. */
static double bound_of(struct look *look, const struct candidate *candidate)
{
    struct python *python = &look->python;
    const struct path *path = candidate->path;
    uint64_t address = candidate->container->address;
    int64_t bound = -1;

    if (python_is(python, address, PYTHON_DEQUE))
        bound = (int64_t)python_word(python, address + DEQUE_MAX_LENGTH);
    if (path && path->last.kind == REFERENCE_CACHE)
        bound = lru_max_size(python, path->last.field);
    else if (bound < 0 && path && path->parent >= 0 && path->last.kind == REFERENCE_ATTRIBUTE)
        bound = python_small_int(
            python,
            python_attribute(python, look->paths.list.items[path->parent].last.target, "maxsize"));
    return (double)bound >= candidate->grown.holder.items ? (double)bound : NAN;
}

static void finish(struct look *look, struct candidate *candidate)
{
    struct grown *grown = &candidate->grown;
    const struct path *path = candidate->path;

    grown->holder.max_items = bound_of(look, candidate);
    grown->authored = path && names_give(&look->python, &look->paths, path, false, &grown->holder);
    if (path && path->last.kind == REFERENCE_CACHE) {
        free(grown->holder.type);
        grown->holder.type = strdup("lru_cache");
    }
}

static int32_t latest_length(const struct container *container)
{
    int32_t length = 0;

    for (int i = 0; i < HEAP_LOOKS; i++)
        length = MAX(length, container->lengths[i]);
    return length;
}

DEFINE_ORDER(compare_promise, struct candidate,
             ORDER(b->path && b->path->own, a->path && a->path->own)
                 ?: ORDER(latest_length(b->container), latest_length(a->container)))

DEFINE_ORDER(compare_rates, struct candidate,
             ORDER(b->grown.holder.bytes_per_second, a->grown.holder.bytes_per_second))

void containers_describe(struct containers *containers, struct look *look, struct grown_list *list)
{
    struct candidates candidates = {0};
    bool is_last = look->number == LAST_LOOK;
    size_t count = 0;

    find_candidates(containers, look, &candidates);
    ARRAY_SORT(&candidates, compare_promise);
    ARRAY_EACH(candidate, &candidates)
        if (count < MAX_DESCRIBED && (is_last || !look->tallies.budget.spent) &&
            measure_candidate(look, candidate, QUICK))
            candidates.items[count++] = *candidate;
    candidates.count = count;
    ARRAY_SORT(&candidates, compare_rates);
    ARRAY_EACH(candidate, &candidates) {
        bool needs_more = is_last && candidate - candidates.items < MAX_THOROUGH &&
                          candidate->grown.holder.is_estimate;

        if (needs_more && !measure_candidate(look, candidate, THOROUGH))
            continue;
        if (is_last)
            finish(look, candidate);
        if (!ARRAY_ADD(list, MAX_GROWN, candidate->grown))
            holder_release(&candidate->grown.holder);
    }
    free(candidates.items);
}
