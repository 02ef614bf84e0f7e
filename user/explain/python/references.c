#include "explain/python/references.h"

#include "base/macros.h"
#include "explain/python/buffer.h"

#define MAX_ATTRIBUTES  8192
#define MAX_VARIABLES   512
#define MAX_LOG2_SIZE   40
#define MAX_HOLES       8 /* Empty entries passed over, for each item wanted */
#define MAX_FIELD_BYTES 256
#define TAG_BITS        7ULL

uint64_t python_field(struct python *python, uint64_t field)
{
    return python_word(python, field) & ~TAG_BITS;
}

/* Returns whether the field points to anything. */
static bool emit(struct python *python, const struct visitor *visitor, enum reference_kind kind,
                 uint64_t label, uint64_t field)
{
    uint64_t target = python_word(python, field);

    if (target)
        visitor->visit(visitor->context, &(struct reference){target, kind, label, 0, field});
    return target;
}

/* The table of a dict, or of the attributes that a class's instances share. */
struct entries {
    uint64_t first_key; /* Each value follows its key, unless `values` is set */
    uint64_t stride, count;
    uint64_t values;
};

static struct entries entries_of(struct python *python, uint64_t keys, uint64_t values)
{
    struct entries entries = {.stride = 24, .values = values};

    if (python->runtime.layout->minor < 11) {
        uint64_t size = python_word(python, keys + 8);
        uint64_t index_bytes = size <= 0xff ? 1 : size <= 0xffff ? 2 : size <= 0xffffffff ? 4 : 8;

        entries.count = MIN(python_word(python, keys + 32), size);
        entries.first_key = keys + 40 + size * index_bytes + 8;
        return entries;
    }

    struct {
        uint8_t log2_size, log2_index_bytes, only_strings;
    } head;

    if (!memory_read(python->memory, keys + 8, &head, sizeof(head)) ||
        head.log2_size > MAX_LOG2_SIZE || head.log2_index_bytes > MAX_LOG2_SIZE)
        return entries;
    entries.count = MIN(python_word(python, keys + 24), 1ULL << head.log2_size);
    entries.stride = head.only_strings ? 16 : 24;
    entries.first_key = keys + 32 + (1ULL << head.log2_index_bytes) + entries.stride - 16;
    if (values && python->runtime.layout->values_items) {
        entries.count = MIN(entries.count, memory_u32(python->memory, values) & 0xff);
        entries.values += python->runtime.layout->values_items;
    }
    return entries;
}

static void visit_entries(struct python *python, struct entries entries, enum reference_kind kind,
                          enum item_end end, uint64_t limit, const struct visitor *visitor)
{
    uint64_t steps = MIN(entries.count, limit * MAX_HOLES);

    for (uint64_t step = 0; step < steps && limit; step++) {
        uint64_t i = end == NEWEST_ITEMS ? entries.count - 1 - step : step;
        uint64_t at = entries.first_key + i * entries.stride;

        limit -= emit(python, visitor, kind, python_word(python, at),
                      entries.values ? entries.values + 8 * i : at + 8);
    }
}

static struct entries dict_entries(struct python *python, uint64_t dict)
{
    return entries_of(python, python_word(python, dict + DICT_KEYS),
                      python_word(python, dict + DICT_VALUES));
}

void python_visit_namespace(struct python *python, uint64_t dict, const struct visitor *visitor)
{
    if (python_is(python, dict, PYTHON_DICT))
        visit_entries(python, dict_entries(python, dict), REFERENCE_ATTRIBUTE, OLDEST_ITEMS,
                      MAX_ATTRIBUTES, visitor);
}

static void visit_set(struct python *python, uint64_t set, uint64_t limit,
                      const struct visitor *visitor)
{
    uint64_t table = python_word(python, set + SET_TABLE);
    uint64_t steps = MIN(python_word(python, set + SET_MASK) + 1, limit * MAX_HOLES * MAX_HOLES);

    for (uint64_t i = 0; i < steps && limit; i++) {
        bool is_deleted = python_word(python, table + 16 * i + 8) == UINT64_MAX;

        if (!is_deleted)
            limit -= emit(python, visitor, REFERENCE_KEY, 0, table + 16 * i);
    }
}

/* A deque is a chain of blocks, each with a link before its items and one after. */
static void visit_deque(struct python *python, uint64_t deque, uint64_t length, enum item_end end,
                        uint64_t limit, const struct visitor *visitor)
{
    bool backwards = end == NEWEST_ITEMS;
    uint64_t block =
        python_word(python, deque + (backwards ? DEQUE_RIGHT_BLOCK : DEQUE_LEFT_BLOCK));
    uint64_t at = python_word(python, deque + (backwards ? DEQUE_RIGHT_INDEX : DEQUE_LEFT_INDEX));

    for (uint64_t i = 0; i < MIN(length, limit) && at < DEQUE_BLOCK_ITEMS; i++) {
        emit(python, visitor, REFERENCE_INDEX, backwards ? length - 1 - i : i, block + 8 + 8 * at);
        at = backwards ? at - 1 : at + 1;
        if (at >= DEQUE_BLOCK_ITEMS) {
            block = python_word(python, block + (backwards ? 0 : 8 + 8 * DEQUE_BLOCK_ITEMS));
            at = backwards ? DEQUE_BLOCK_ITEMS - 1 : 0;
        }
    }
}

void python_visit_items(struct python *python, uint64_t object, const struct python_type *type,
                        enum item_end end, uint64_t limit, const struct visitor *visitor)
{
    int64_t signed_length = python_length(python, object, type);
    uint64_t length = (uint64_t)signed_length;

    if (signed_length <= 0)
        return;
    if (type->kind == PYTHON_DICT) {
        visit_entries(python, dict_entries(python, object), REFERENCE_KEY, end, limit, visitor);
    } else if (type->kind == PYTHON_SET) {
        visit_set(python, object, limit, visitor);
    } else if (type->kind == PYTHON_DEQUE) {
        visit_deque(python, object, length, end, limit, visitor);
    } else {
        uint64_t items = type->kind == PYTHON_LIST ? python_word(python, object + LIST_ITEMS)
                                                   : object + python->runtime.layout->tuple_items;

        for (uint64_t step = 0; step < MIN(length, limit); step++) {
            uint64_t i = end == NEWEST_ITEMS ? length - 1 - step : step;

            emit(python, visitor, REFERENCE_INDEX, i, items + 8 * i);
        }
    }
}

/* From 3.11 an instance has a dict only once it is asked for. Until then it has bare values. */
static void visit_managed(struct python *python, uint64_t object, const struct python_type *type,
                          const struct visitor *visitor)
{
    const struct python_layout *layout = python->runtime.layout;
    uint64_t dict = python_word(python, object - 24), values = 0;

    if (layout->minor == 11)
        values = python_word(python, object - 32);
    else if (layout->minor == 12 && dict & 1)
        values = dict + 1;
    else if (layout->minor > 12 && !dict && type->flags & PYTHON_INLINE_VALUES)
        values = object + type->basic_bytes;
    if (!values) {
        python_visit_namespace(python, dict, visitor);
        return;
    }

    uint64_t keys = python_word(python, type->address + layout->type_cached_keys);

    visit_entries(python, entries_of(python, keys, values), REFERENCE_ATTRIBUTE, OLDEST_ITEMS,
                  MAX_VARIABLES, visitor);
}

static void emit_variable(struct python *python, uint64_t code, uint64_t name, uint64_t field,
                          const struct visitor *visitor)
{
    if (python_is(python, python_field(python, field), PYTHON_CELL))
        field = python_field(python, field) + CELL_VALUE;

    uint64_t value = python_field(python, field);

    if (value && name)
        visitor->visit(visitor->context,
                       &(struct reference){value, REFERENCE_VARIABLE, name, code, field});
}

static int64_t count_of(struct python *python, uint64_t tuple)
{
    int64_t length = python_length(python, tuple, python_type_of(python, tuple));

    return MIN(MAX(length, 0), MAX_VARIABLES);
}

/* The values in a tuple belong to the names that end at `names_end`. */
static void visit_named_tail(struct python *python, uint64_t code, uint64_t names,
                             int64_t names_end, uint64_t values, const struct visitor *visitor)
{
    int64_t count = count_of(python, values);

    for (int64_t i = 0; i < count; i++)
        emit_variable(python, code, python_tuple_item(python, names, names_end - count + i),
                      values + python->runtime.layout->tuple_items + 8 * (uint64_t)i, visitor);
}

static void visit_function(struct python *python, uint64_t function, const struct visitor *visitor)
{
    const struct python_layout *layout = python->runtime.layout;
    uint64_t closure = python_word(python, function + layout->function_closure);
    uint64_t defaults = python_word(python, function + layout->function_defaults);
    uint64_t code = python_word(python, function + layout->function_code);

    if (!closure && !defaults)
        return;

    uint64_t names = python_word(python, code + layout->code_variables);
    uint64_t free_names =
        layout->minor < 11 ? python_word(python, code + layout->code_variables + 8) : names;

    visit_named_tail(python, code, free_names, count_of(python, free_names), closure, visitor);
    visit_named_tail(python, code, names,
                     memory_u32(python->memory, code + layout->code_argument_count), defaults,
                     visitor);
}

/* The struct is private to functools, but the cache is its only dict besides __dict__. */
static void visit_lru_cache(struct python *python, uint64_t wrapper, const struct python_type *type,
                            const struct visitor *visitor)
{
    for (uint64_t at = OBJECT_SIZE; at < MIN(type->basic_bytes, MAX_FIELD_BYTES); at += 8)
        if ((int64_t)at != type->dict_offset &&
            python_is(python, python_word(python, wrapper + at), PYTHON_DICT))
            emit(python, visitor, REFERENCE_CACHE, 0, wrapper + at);
}

static void visit_opaque(struct python *python, uint64_t object, const struct python_type *type,
                         const struct visitor *visitor)
{
    for (uint64_t at = OBJECT_SIZE; at < MIN(type->base_bytes, MAX_FIELD_BYTES); at += 8) {
        bool is_named = (int64_t)at == type->dict_offset;

        for (size_t i = 0; i < type->slot_count; i++)
            is_named |= type->slots[i].offset == at;
        if (!is_named && python_type_of(python, python_word(python, object + at)))
            emit(python, visitor, REFERENCE_FIELD, at, object + at);
    }
}

/* From 3.11 a frame moves into its object when it ends. Until then it is its thread's. */
static void visit_frame_object(struct python *python, uint64_t object,
                               const struct visitor *visitor)
{
    const struct python_layout *layout = python->runtime.layout;
    uint64_t frame = layout->minor < 11 ? object : python_word(python, object + FRAME_OBJECT_FRAME);
    uint64_t back = layout->minor < 11 ? layout->frame_previous : FRAME_OBJECT_BACK;

    if (frame - object >= MAX_FIELD_BYTES)
        return;
    python_visit_locals(python, frame, visitor);
    emit(python, visitor, REFERENCE_FIELD, back, object + back);
}

void python_visit_attributes(struct python *python, uint64_t object, const struct python_type *type,
                             const struct visitor *visitor)
{
    if (type->kind == PYTHON_TYPE) {
        if (python_word(python, object + TYPE_FLAGS) & PYTHON_HEAP_TYPE)
            python_visit_namespace(python, python_word(python, object + TYPE_DICT), visitor);
        return;
    }
    if (python->runtime.layout->minor >= 11 && type->flags & PYTHON_MANAGED_DICT)
        visit_managed(python, object, type, visitor);
    else if (type->dict_offset > 0)
        python_visit_namespace(python, python_word(python, object + (uint64_t)type->dict_offset),
                               visitor);
    if (type->kind == PYTHON_FUNCTION) {
        visit_function(python, object, visitor);
    } else if (type->kind == PYTHON_LRU_CACHE) {
        visit_lru_cache(python, object, type, visitor);
    } else if (type->kind == PYTHON_LRU_ENTRY) {
        emit(python, visitor, REFERENCE_FIELD, LRU_ENTRY_RESULT, object + LRU_ENTRY_RESULT);
    } else if (type->kind == PYTHON_GENERATOR) {
        python_visit_locals(python, python_generator_frame(python, object), visitor);
    } else if (type->kind == PYTHON_FRAME) {
        visit_frame_object(python, object, visitor);
    } else if (type->kind == PYTHON_MEMORYVIEW) {
        emit(python, visitor, REFERENCE_FIELD, MEMORYVIEW_OWNER, object + MEMORYVIEW_OWNER);
    } else {
        for (size_t i = 0; i < type->slot_count; i++)
            emit(python, visitor, REFERENCE_SLOT, type->slots[i].name,
                 object + type->slots[i].offset);
        if (type->kind == PYTHON_OPAQUE)
            visit_opaque(python, object, type, visitor);
        if (type->kind == PYTHON_NDARRAY)
            emit(python, visitor, REFERENCE_FIELD, NDARRAY_BASE, object + NDARRAY_BASE);
        if (type->flags & PYTHON_HEAP_TYPE)
            emit(python, visitor, REFERENCE_CLASS, 0, object + OBJECT_TYPE);
    }
}

uint64_t python_frame_code(struct python *python, uint64_t frame)
{
    uint64_t code = python_field(python, frame + python->runtime.layout->frame_code);

    return frame && python_is(python, code, PYTHON_CODE) ? code : 0;
}

void python_visit_locals(struct python *python, uint64_t frame, const struct visitor *visitor)
{
    /* Before 3.11 a frame has plain, then cell, then free variables, with names kept apart. */
    static const uint64_t name_lists[] = {0, 16, 8};
    const struct python_layout *layout = python->runtime.layout;
    uint64_t code = python_frame_code(python, frame), slot = frame + layout->frame_locals;
    size_t list_count = layout->minor < 11 ? ARRAY_SIZE(name_lists) : 1;

    for (size_t list = 0; code && list < list_count; list++) {
        uint64_t names = python_word(python, code + layout->code_variables + name_lists[list]);
        int64_t count = count_of(python, names);

        for (int64_t i = 0; i < count; i++, slot += 8)
            emit_variable(python, code, python_tuple_item(python, names, i), slot, visitor);
    }
}

uint64_t python_thread_frame(struct python *python, uint64_t thread)
{
    const struct python_layout *layout = python->runtime.layout;
    uint64_t frame = python_word(python, thread + layout->thread_frame);

    return layout->cframe_frame < 0 ? frame
                                    : python_word(python, frame + (uint64_t)layout->cframe_frame);
}

uint64_t python_generator_frame(struct python *python, uint64_t generator)
{
    uint64_t frame = generator + python->runtime.layout->generator_frame;
    int8_t state;

    if (!python_is(python, generator, PYTHON_GENERATOR))
        return 0;
    if (python->runtime.layout->minor < 11)
        return python_word(python, frame);
    if (!memory_read(python->memory, frame - 5, &state, 1))
        return 0;
    return state < python->runtime.layout->generator_cleared ? frame : 0;
}
