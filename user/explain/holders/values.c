#include "explain/holders/values.h"

#include <string.h>

#include "explain/holders/measure.h"
#include "explain/holders/names.h"
#include "explain/python/buffer.h"
#include "remote/autograd.h"

#define MAX_VALUES    20000
#define MAX_DESCRIBED 512
#define MAX_THOROUGH  8
#define MAX_ATTEMPTS  5
#define MAX_MISSED    2

struct value {
    uint64_t hash;
    struct series bytes, depth;
    struct autograd_node first_node;  /* Its grad_fn at the first look in which it had one */
    uint32_t objects[PATH_MAX_STEPS]; /* The low bits of each one on its path, at the last look */
    size_t replaced_step;             /* The first whose object has been replaced, if any */
    int missed;
    /* As of the latest look. */
    const struct path *path;
    uint16_t device;
    UT_hash_handle hh;
};

struct value_reading {
    struct reference steps[PATH_MAX_STEPS];
    size_t count;
    uint64_t object;
    const struct python_type *type;
    struct tensor tensor; /* Of any other kind of value, only the bytes of `storage` */
    struct autograd_node node;
};

void values_release(struct values *values)
{
    HASH_FREE_ALL(values->table, free);
    address_set_release(&values->path_hashes);
}

static bool read_once(struct look *look, const struct path *path, struct value_reading *reading)
{
    struct torch *torch = &look->tallies.torch;
    struct buffer buffer;

    *reading = (struct value_reading){0};
    reading->count = paths_follow(&look->python, &look->paths, path, reading->steps);
    reading->object = reading->count ? reading->steps[reading->count - 1].target : 0;
    reading->type = python_type_of(&look->python, reading->object);
    if (!python_is_value(reading->type))
        return false;
    if (reading->type->kind != PYTHON_TENSOR) {
        bool is_sized = python_buffer(&look->python, reading->object, reading->type, &buffer);

        reading->tensor.storage.bytes = is_sized ? buffer.bytes : 0;
        return is_sized;
    }
    reading->tensor = tensor_read(torch, tensor_of_object(torch, reading->object));
    if (!autograd_read(torch, reading->tensor.node, &reading->node))
        reading->node = (struct autograd_node){0};
    return reading->tensor.is_sized || reading->node.address;
}

static bool is_still_there(struct python *python, const struct reference *step)
{
    memory_forget_page(python->memory, step->field);
    return python_field(python, step->field) == step->target;
}

/* The object may be freed between two of our reads, and another take its place. */
static bool read_value(struct look *look, const struct path *path, struct value_reading *reading)
{
    for (int attempt = 0; attempt < MAX_ATTEMPTS; attempt++)
        if (read_once(look, path, reading) &&
            is_still_there(&look->python, &reading->steps[reading->count - 1]))
            return true;
    return false;
}

static struct watched_word word_of(struct python *python, const struct value *value,
                                   const struct value_reading *reading)
{
    size_t step = MIN(value->replaced_step, reading->count - 1);
    enum python_kind kind = reading->type->kind;

    /* A tuple that has a new item is a new tuple, though it may have the old one's address. */
    while (step && reading->steps[step].kind != REFERENCE_ATTRIBUTE &&
           python_is(python, reading->steps[step - 1].target, PYTHON_TUPLE))
        step--;
    if (value->replaced_step >= reading->count && reading->tensor.node)
        return (struct watched_word){reading->tensor.node_field, false, value->hash};
    if (value->replaced_step >= reading->count &&
        (kind == PYTHON_BYTEARRAY || kind == PYTHON_ARRAY))
        return (struct watched_word){reading->object + OBJECT_SIZE, true, value->hash};
    return (struct watched_word){reading->steps[step].field, false, value->hash};
}

static void note_reading(struct value *value, const struct value_reading *reading, int look)
{
    for (size_t i = 0; i < reading->count; i++) {
        if (value->objects[i] && value->objects[i] != (uint32_t)reading->steps[i].target)
            value->replaced_step = MIN(value->replaced_step, i);
        value->objects[i] = (uint32_t)reading->steps[i].target;
    }
    if (!value->first_node.address)
        value->first_node = reading->node;
    value->bytes.at[look] = (double)reading->tensor.storage.bytes;
    value->depth.at[look] = (double)reading->node.depth;
    value->device = reading->tensor.storage.device;
}

static struct value *value_of(struct values *values, const struct look *look,
                              const struct path *path)
{
    const struct path *steps[PATH_MAX_STEPS];
    struct value *value;

    HASH_FIND(hh, values->table, &path->hash, sizeof(path->hash), value);
    if (value || look->number >= DISCOVERY_LOOKS || HASH_COUNT(values->table) >= MAX_VALUES ||
        !(value = malloc(sizeof(*value))))
        return value;
    *value = (struct value){path->hash, series_unknown(), series_unknown(),
                            .replaced_step = PATH_MAX_STEPS};
    HASH_ADD(hh, values->table, hash, sizeof(value->hash), value);
    for (size_t count = paths_steps(&look->paths, path, steps); count;)
        address_set_add(&values->path_hashes, steps[--count]->hash);
    return value;
}

void values_read(struct values *values, struct look *look)
{
    int number = look->number;
    struct value_reading reading;

    for (struct value *value = values->table; value; value = value->hh.next)
        value->path = NULL;
    ARRAY_EACH(path, &look->paths.list) {
        struct value *value =
            path->is_value && !path->may_shift ? value_of(values, look, path) : NULL;

        if (value && !value->path && read_value(look, path, &reading)) {
            value->path = path;
            note_reading(value, &reading, number);
        }
    }
    /* A variable is unset for a moment now and then, as when its function is called anew. */
    for (struct value *value = values->table; value; value = value->hh.next) {
        if (!value->path && number && ++value->missed <= MAX_MISSED) {
            value->bytes.at[number] = value->bytes.at[number - 1];
            value->depth.at[number] = value->depth.at[number - 1];
        }
    }
}

/* Returns whether its present graph was built on its earlier one, rather than beside it. */
static bool measure_value(struct look *look, const struct value *value,
                          const struct value_reading *reading, enum effort effort,
                          struct grown *grown)
{
    struct measure measure = measure_begin(look, effort);
    struct graph_gain graph = {value->first_node.sequence, value->first_node.depth, .size = {{0}}};
    int number = look->number, place = size_device_place(&look->tallies.devices, value->device);
    double depth_gain = series_gain(&value->depth, number);
    struct size rate = {0};

    measure.graph_gain = &graph;
    measure_add(&measure, reading->object);
    if (series_growth(&value->depth, number)) {
        size_add(&rate, &graph.size,
                 series_rate(&value->depth, &look->seconds, number) / depth_gain);
    }
    if (place >= 0 && series_growth(&value->bytes, number)) {
        double bytes = series_rate(&value->bytes, &look->seconds, number);

        rate.of[SIZE_BYTES + place] += bytes;
        rate.of[SIZE_DATA + place] += bytes;
        rate.of[SIZE_VIEWED] += bytes;
    }
    grown->holder.type = strdup(reading->type->name);
    grown->holder.holding = HOLDING_VALUE;
    measure_finish(&measure, &measure.tally.size, &rate, grown);
    return graph.has_that_node;
}

/* A loss that is computed from a growing state has a growing graph too, but is not the cause. */
static void drop_dependents(struct grown_list *list, size_t first, const bool *carries)
{
    bool any_carries = false;
    size_t count = first;

    for (size_t i = first; i < list->count; i++)
        any_carries |= carries[i - first] && list->items[i].holder.holding == HOLDING_GRAPH;
    for (size_t i = first; i < list->count; i++) {
        if (any_carries && !carries[i - first] && list->items[i].holder.holding == HOLDING_GRAPH)
            holder_release(&list->items[i].holder);
        else
            list->items[count++] = list->items[i];
    }
    list->count = count;
}

void values_describe(struct values *values, struct look *look, struct grown_list *list)
{
    bool is_last = look->number == LAST_LOOK, carries[MAX_DESCRIBED] = {false};
    size_t first = list->count;
    struct value_reading reading;

    for (struct value *value = values->table; value; value = value->hh.next) {
        enum growth deepening = series_growth(&value->depth, look->number);
        size_t index = list->count - first;

        if (!value->path || index == MAX_DESCRIBED ||
            !(deepening || series_growth(&value->bytes, look->number)) ||
            !read_value(look, value->path, &reading))
            continue;

        /* Sizes that vary, as those of batches do, rise several times in a row now and then. */
        struct grown *grown = ARRAY_ADD(
            list, MAX_GROWN,
            (struct grown){holder_unknown(), deepening ?: GROWTH_DOUBTFUL, value->path->own,
                           .word = word_of(&look->python, value, &reading)});

        if (!grown)
            break;
        carries[index] = measure_value(look, value, &reading,
                                       is_last && index < MAX_THOROUGH ? THOROUGH : QUICK, grown);
        if (value->device != HOST_DEVICE)
            grown->growth = MAX(deepening, series_growth(&value->bytes, look->number));
        if (is_last)
            grown->authored =
                names_give(&look->python, &look->paths, value->path, true, &grown->holder);
    }
    drop_dependents(list, first, carries);
}
