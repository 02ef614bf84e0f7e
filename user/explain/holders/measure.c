#include "explain/holders/measure.h"

#include <string.h>

#include "explain/python/buffer.h"

#define MAX_PENDING   (1 << 20)
#define READS_AN_ITEM 32 /* Allowed for, in choosing how many of an inner container's to read */
#define MIN_SAMPLED   16
#define MAX_OWNERS    8 /* A small object with more references is shared, and would stay anyway */
#define SMALL_BYTES   1024
#define POINTER_BYTES 8
#define ENTRY_BYTES   40 /* In a dict or a set, with its share of the empty ones */

struct measure measure_begin(struct look *look, enum effort effort)
{
    int64_t reads = look->tallies.budget.spent ? QUICK : effort;

    return (struct measure){look, .tally = {&look->tallies, reads, .times = 1}};
}

double measure_entry_bytes(const struct python_type *type)
{
    return type->kind == PYTHON_DICT || type->kind == PYTHON_SET ? ENTRY_BYTES : POINTER_BYTES;
}

static void push(struct measure *measure, uint64_t object, bool is_base)
{
    struct pending_object pending = {object, measure->current.times, is_base,
                                     measure->current.in_frame};

    if (object && !address_set_has(&measure->tally.seen, object))
        measure->tally.is_estimate |= !ARRAY_ADD(&measure->pending, MAX_PENDING, pending);
}

static void push_reference(void *context, const struct reference *reference)
{
    struct measure *measure = context;

    if (reference->kind != REFERENCE_CLASS)
        push(measure, reference->target,
             reference->kind == REFERENCE_FIELD && measure->current.is_base);
    if (reference->kind == REFERENCE_KEY)
        push(measure, reference->label, false);
}

static void note_unsized(struct measure *measure, const struct python_type *type, bool is_array)
{
    if (!measure->unsized || (is_array && !measure->has_unsized_array))
        measure->unsized = type;
    measure->has_unsized_array |= is_array;
}

static void add_buffer(struct measure *measure, uint64_t object, const struct python_type *type)
{
    struct tally *tally = &measure->tally;
    struct buffer buffer;

    if (!python_buffer(&measure->look->python, object, type, &buffer)) {
        note_unsized(measure, type, type->kind == PYTHON_NDARRAY);
        return;
    }

    /* Names and keys are no data. */
    if (type->kind == PYTHON_STRING && buffer.bytes < SMALL_BYTES) {
        tally_add_overhead(tally, (double)buffer.bytes);
        tally->size.of[SIZE_PYTHON] += tally->times * (double)buffer.bytes;
        return;
    }

    double bytes =
        tally_add_storage(tally, (struct storage){buffer.data, buffer.bytes, HOST_DEVICE});

    tally->size.of[SIZE_PYTHON] += type->kind == PYTHON_NDARRAY ? 0 : bytes;
    if (!measure->current.is_base)
        tally->size.of[SIZE_VIEWED] += tally->times * (double)buffer.viewed_bytes;
}

/* Another framework's tensor, or one of a PyTorch in which we can read neither size nor graph. */
static bool needs_search(struct torch *torch, uint64_t object, const struct python_type *type)
{
    return type->is_array || (type->kind == PYTHON_TENSOR && !torch->layout.storage_bytes &&
                              !tensor_read(torch, tensor_of_object(torch, object)).node);
}

static void add_searched(struct measure *measure, uint64_t object, const struct python_type *type)
{
    struct tally *tally = &measure->tally;
    struct data_query query = {measure->look->python.memory, type->address, object + OBJECT_SIZE,
                               type->basic_bytes - OBJECT_SIZE, 0};
    struct storage data = data_search(&tally->context->routes, &query);

    tally->reads_left -= (int64_t)query.objects_read;
    tally->size.of[SIZE_VIEWED] += tally_add_storage(tally, data);
    if (data.bytes)
        measure->searched = type;
    else
        note_unsized(measure, type, true);
}

static void add_data(struct measure *measure, uint64_t object, const struct python_type *type)
{
    struct tally *tally = &measure->tally;
    struct torch *torch = &tally->context->torch;
    double viewed = tally->size.of[SIZE_VIEWED];
    struct storage storage;

    measure->reaches_array |= type->kind >= PYTHON_NDARRAY || type->is_array;
    if (python_has_buffer(type))
        add_buffer(measure, object, type);
    else if (needs_search(torch, object, type))
        add_searched(measure, object, type);
    else if (type->kind == PYTHON_TENSOR)
        tally_add_tensor(tally, tensor_of_object(torch, object), measure->graph_gain);
    else if (type->kind == PYTHON_STORAGE && storage_of_object(torch, object, &storage))
        tally->size.of[SIZE_VIEWED] += tally_add_storage(tally, storage);
    else if (type->kind == PYTHON_STORAGE || type->is_extension)
        note_unsized(measure, type, type->kind == PYTHON_STORAGE);
    if (tally->has_unsized_tensor)
        note_unsized(measure, type, true);
    if (measure->current.is_base)
        tally->size.of[SIZE_VIEWED] = viewed;
    measure->graph_gain = NULL;
}

static bool stays_anyway(struct measure *measure, uint64_t object, const struct python_type *type,
                         bool is_first)
{
    struct look *look = measure->look;
    uint32_t owners = memory_u32(look->python.memory, object);
    bool is_small = type->kind == PYTHON_NUMBER || (type->is_extension && !type->is_array) ||
                    (type->kind <= PYTHON_BYTES && type->kind != PYTHON_OTHER &&
                     python_word(&look->python, object + OBJECT_SIZE) < SMALL_BYTES);

    if (type->kind == PYTHON_TYPE || type->kind == PYTHON_MODULE || type->kind == PYTHON_CODE ||
        (is_small && owners > MAX_OWNERS) || address_set_has(&look->running, object))
        return true;
    return !measure->follows_named && !is_first && owners > 2 &&
           address_set_has(&look->named, object);
}

/* Without its items and its data. */
static double header_bytes(const struct python *python, const struct python_type *type)
{
    const struct python_layout *layout = python->runtime.layout;
    uint64_t bytes = type->basic_bytes + (type->flags & PYTHON_HAS_GC ? layout->gc_head_bytes : 0);

    if (type->kind == PYTHON_STRING)
        return layout->ascii_data + 8;
    return (double)roundup(bytes, 16UL);
}

static void push_items(struct measure *measure, uint64_t container, const struct python_type *type,
                       int64_t length)
{
    int64_t sampled = MIN(length, MAX(measure->tally.reads_left / READS_AN_ITEM, MIN_SAMPLED));
    size_t before = measure->pending.count;
    float times = measure->current.times;

    measure->tally.is_estimate |= sampled < length;
    measure->current.times *= sampled < length ? (float)(length - 1) / (float)(sampled - 1) : 1;
    python_visit_items(&measure->look->python, container, type, NEWEST_ITEMS, (uint64_t)sampled,
                       &(struct visitor){push_reference, measure});
    /* The item that is measured first, with any key, bears what all of them share. */
    for (size_t i = 1;
         i <= (type->kind == PYTHON_DICT ? 2 : 1) && before + i <= measure->pending.count; i++)
        measure->pending.items[measure->pending.count - i].times = times;
}

static void add_object(struct measure *measure, uint64_t object, const struct python_type *type)
{
    struct python *python = &measure->look->python;
    struct tally *tally = &measure->tally;
    const struct visitor visitor = {push_reference, measure};
    double before = size_total(&tally->size, SIZE_BYTES);
    int64_t length = MAX(python_length(python, object, type), 0);
    double bytes = header_bytes(python, type) + (double)length * measure_entry_bytes(type);

    tally->times = measure->current.times;
    tally_add_overhead(tally, bytes);
    tally->size.of[SIZE_PYTHON] += tally->times * bytes;
    add_data(measure, object, type);
    measure->current.in_frame |= type->kind == PYTHON_FRAME;
    measure->current.is_base = python_has_buffer(type);
    if (measure->current.in_frame)
        tally->size.of[SIZE_IN_FRAMES] += size_total(&tally->size, SIZE_BYTES) - before;
    python_visit_attributes(python, object, type, &visitor);
    push_items(measure, object, type, length);
}

bool measure_add(struct measure *measure, uint64_t object)
{
    struct look *look = measure->look;
    struct tally *tally = &measure->tally;

    if (!python_type_of(&look->python, object))
        return false;
    measure->current = (struct pending_object){.times = 1};
    push(measure, object, false);
    /* An item is finished even past the effort, within reason, since others are taken to be like
     * it. */
    while (measure->pending.count && tally->reads_left-- > -QUICK) {
        measure->current = measure->pending.items[--measure->pending.count];

        uint64_t address = measure->current.address;
        const struct python_type *type = python_type_of(&look->python, address);

        if (cpu_budget_spent(&look->tallies.budget))
            tally->reads_left = MIN(tally->reads_left, QUICK);
        if (type && !stays_anyway(measure, address, type, address == object) &&
            address_set_add(&tally->seen, address))
            add_object(measure, address, type);
    }
    tally->is_estimate |= measure->pending.count > 0;
    measure->pending.count = 0;
    return true;
}

void measure_finish(struct measure *measure, const struct size *size, const struct size *rate,
                    struct grown *grown)
{
    grown->has_searched_array = measure->searched && !measure->has_unsized_array;
    if (measure->searched)
        note_unsized(measure, measure->searched, true);
    size_give(size, rate, &measure->look->tallies.devices, &grown->holder);
    grown->holder.is_estimate = measure->tally.is_estimate;
    grown->holder.unsized_type = measure->unsized ? strdup(measure->unsized->name) : NULL;
    grown->reaches_array = measure->reaches_array;
    grown->has_unsized_array = measure->has_unsized_array;
    grown->newest = measure->tally.newest;
    tally_release(&measure->tally);
    free(measure->pending.items);
}
