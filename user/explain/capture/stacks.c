#include "explain/capture/stacks.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "explain/python/cells.h"
#include "explain/python/code.h"
#include "explain/target/parser.h"
#include "model/code_path.h"

#define MAX_FRAMES  200000
#define MAX_ENTRIES 500000
#define MAX_INLINED 16

struct known_frame {
    struct frame frame;
    int closeness; /* To being the user's own code */
    bool is_compiler;
    UT_hash_handle hh;
    char key[];
};

enum entry_kind { PYTHON_STACK, NATIVE_STACK, PYTHON_POSITION, NATIVE_ADDRESS };

struct entry_key {
    uint64_t kind, value, detail;
};

union item {
    const struct known_frame *frame;
    uint64_t pc; /* In a NATIVE_STACK */
};

struct entry {
    struct entry_key key;
    UT_hash_handle hh;
    bool on_worker_thread;
    size_t count;
    union item items[];
};

struct stacks {
    struct address_space space;
    struct known_frame *frames;
    struct entry *entries;
};

struct stacks *stacks_new(const struct target *target)
{
    struct stacks *stacks = calloc(1, sizeof(*stacks));

    if (stacks)
        stacks->space = parser_new_space(target);
    return stacks;
}

void stacks_free(struct stacks *stacks)
{
    if (!stacks)
        return;
    for (struct known_frame *known = stacks->frames; known; known = known->hh.next)
        frame_release(&known->frame);
    HASH_FREE_ALL(stacks->frames, free);
    HASH_FREE_ALL(stacks->entries, free);
    free(stacks);
}

void stacks_regions_changed(struct stacks *stacks)
{
    stacks->space.is_current = false;
}

/*
 * What only calls a package's main(): a console script such as venv/bin/vllm, or the one line of
 * `python -c` that starts a spawned worker.
 */
static bool is_launcher(const struct frame *frame)
{
    if (strcmp(frame->file, "<string>") == 0)
        return frame->line == 1 && frame->function && strcmp(frame->function, "<module>") == 0;
    return fnmatch("*/bin/*", frame->file, 0) == 0 && !strchr(text_base_name(frame->file), '.');
}

/* Any Python frame comes before any native one. */
static int closeness_of(const struct frame *frame)
{
    if (!frame->module && !frame->file)
        return 0;
    if (!frame->module && is_launcher(frame))
        return 5;
    /* Code from -c, exec() or a dataclass has no file to open. */
    if (!frame->module && path_is_users_own(frame->file))
        return *frame->file == '<' ? 7 : 8;
    if (!frame->module)
        return path_is_python_package(frame->file) ? 6 : 5;
    if (path_is_users_own(frame->module))
        return !frame->file ? 3 : path_is_users_own(frame->file) ? 4 : 2;

    const char *name = text_base_name(frame->module);

    return !text_starts_with(name, "libc.") && !text_starts_with(name, "libstdc++") &&
           !strstr(name, "malloc");
}

/* These run only while something is being compiled, and never for a call of the result. */
static bool is_compiler(const struct frame *frame)
{
    static const char *const compilers[] = {
        "*/torch/_dynamo/convert_frame.py:_compile",
        "*/torch/_inductor/compile_fx.py:compile_fx*",
        "*/torch/jit/_trace.py:trace*",
        "*/torch/jit/_script.py:script",
        "*/torch/jit/__init__.py:_create_methods_from_stubs",
        "*/torch/jit/_recursive.py:create_script_module",
        "*/mindspore/_extends/parse/parser.py:*",
        "*/jax/_src/compiler.py:*compile*",
        "*/jax/_src/interpreters/mlir.py:lower_jaxpr_to_module",
        "*/tensorflow/python/framework/func_graph.py:func_graph_from_py_func",
        "*/triton/compiler/compiler.py:compile",
        "*/numba/core/dispatcher.py:compile",
        NULL,
    };
    char place[PYTHON_PATH_BYTES + PYTHON_NAME_BYTES];

    if (frame->module)
        return strcmp(frame->function ?: "", "torch::jit::Graph::copy") == 0;
    return frame->file && frame->function &&
           text_matches_any(
               text_format(place, sizeof(place), "%s:%s", frame->file, frame->function), compilers);
}

static const struct known_frame *intern(struct stacks *stacks, const struct frame *frame)
{
    struct known_frame *known;
    char key[4096];

    text_format(key, sizeof(key), "%d\n%s\n%s\n%s", frame->line, frame->function ?: "",
                frame->file ?: "", frame->module ?: "");
    HASH_FIND_STR(stacks->frames, key, known);
    if (known || HASH_COUNT(stacks->frames) >= MAX_FRAMES)
        return known;

    size_t size = strlen(key) + 1;

    known = malloc(sizeof(*known) + size);
    if (known) {
        known->frame = frame_copy(frame);
        known->closeness = closeness_of(frame);
        known->is_compiler = is_compiler(frame);
        memcpy(known->key, key, size);
        HASH_ADD_STR(stacks->frames, key, known);
    }
    return known;
}

static const struct entry *find_entry(struct stacks *stacks, struct entry_key key)
{
    struct entry *entry;

    HASH_FIND(hh, stacks->entries, &key, sizeof(key), entry);
    return entry;
}

static struct entry *add_entry(struct stacks *stacks, struct entry_key key, const void *items,
                               size_t count)
{
    struct entry *entry = HASH_COUNT(stacks->entries) < MAX_ENTRIES
                              ? malloc(sizeof(*entry) + count * sizeof(union item))
                              : NULL;

    if (entry) {
        entry->key = key;
        entry->on_worker_thread = false;
        entry->count = count;
        memcpy(entry->items, items, count * sizeof(union item));
        HASH_ADD(hh, stacks->entries, key, sizeof(key), entry);
    }
    return entry;
}

static const struct known_frame *python_frame(struct stacks *stacks, struct python *python,
                                              const struct explain_python_frame *raw)
{
    uint64_t code = raw->code & ~7ULL; /* From 3.14 the pointer's low bits are a tag */
    /* Code that runs once is freed, and other code takes its address. */
    uint64_t file = python_word(python, code + python->runtime.layout->code_file);
    struct entry_key key = {PYTHON_POSITION, code, raw->position ^ file << 16};
    const struct entry *entry = find_entry(stacks, key);
    struct python_place place;

    if (entry)
        return entry->items[0].frame;
    if (!python_code_place(python, code, raw->position, &place))
        return NULL;

    union item item = {intern(stacks, &(struct frame){place.function, place.file, place.line, NULL,
                                                      python_cell_number(python, place.file)})};

    add_entry(stacks, key, &item, 1);
    return item.frame;
}

void stacks_add_python(struct stacks *stacks, struct python *python,
                       const struct explain_python_stack *record)
{
    struct entry_key key = {PYTHON_STACK, record->header.trace.python, 0};
    union item items[EXPLAIN_MAX_PYTHON_DEPTH];
    size_t count = 0;

    if (!python->runtime.layout || find_entry(stacks, key))
        return;
    for (size_t i = 0; i < MIN(record->depth, ARRAY_SIZE(items)); i++)
        if ((items[count].frame = python_frame(stacks, python, &record->frames[i])))
            count++;
    add_entry(stacks, key, items, count);
}

void stacks_add_native(struct stacks *stacks, const struct explain_native_stack *record)
{
    struct entry_key key = {NATIVE_STACK, record->header.trace.native, 0};
    uint64_t pcs[UNWIND_MAX_DEPTH];

    if (find_entry(stacks, key))
        return;

    struct entry *entry = add_entry(stacks, key, pcs, parser_unwind(&stacks->space, record, pcs));

    if (entry)
        entry->on_worker_thread = record->on_worker_thread;
}

struct inlined {
    struct stacks *stacks;
    union item items[MAX_INLINED];
    size_t count;
};

static void add_inlined(void *context, const struct frame *frame)
{
    struct inlined *inlined = context;
    const struct known_frame *known = intern(inlined->stacks, frame);

    /* The outermost frames are the ones to keep. */
    if (known && inlined->count == MAX_INLINED)
        memmove(inlined->items, inlined->items + 1, --inlined->count * sizeof(union item));
    if (known)
        inlined->items[inlined->count++].frame = known;
}

static const struct entry *frames_at(struct stacks *stacks, uint64_t pc)
{
    struct entry_key key = {NATIVE_ADDRESS, pc, 0};
    const struct entry *entry = find_entry(stacks, key);
    struct inlined inlined = {.stacks = stacks};

    if (entry)
        return entry;
    parser_describe(&stacks->space, pc, add_inlined, &inlined);
    return add_entry(stacks, key, inlined.items, inlined.count);
}

static const struct entry *python_stack(struct stacks *stacks, const struct explain_trace *trace)
{
    const struct entry *entry =
        find_entry(stacks, (struct entry_key){PYTHON_STACK, trace->python, 0});

    return entry && entry->count ? entry : NULL;
}

static size_t native_frames(struct stacks *stacks, const struct explain_trace *trace,
                            bool until_python, union item *out, size_t size)
{
    const struct entry *stack =
        find_entry(stacks, (struct entry_key){NATIVE_STACK, trace->native, 0});
    size_t count = 0;

    for (size_t i = 0; i < (stack ? stack->count : 1); i++) {
        const struct entry *found = frames_at(stacks, stack ? stack->items[i].pc : trace->pc);

        for (size_t j = 0; found && j < found->count && count < size; j++) {
            const char *function = found->items[j].frame->frame.function ?: "";

            if (until_python && text_starts_with(function, "_PyEval_EvalFrame"))
                return count;
            out[count++] = found->items[j];
        }
    }
    return count;
}

size_t stacks_frames(struct stacks *stacks, const struct explain_trace *trace,
                     const struct frame *frames[STACKS_MAX_FRAMES])
{
    const struct entry *python = python_stack(stacks, trace);
    union item native[STACKS_MAX_FRAMES - EXPLAIN_MAX_PYTHON_DEPTH];
    size_t count = native_frames(stacks, trace, python != NULL, native, ARRAY_SIZE(native));

    for (size_t i = 0; i < count; i++)
        frames[i] = &native[i].frame->frame;
    for (size_t i = 0; python && i < python->count; i++)
        frames[count++] = &python->items[i].frame->frame;
    return count;
}

static size_t closest(const union item *items, size_t count)
{
    size_t best = 0;

    for (size_t i = 1; i < count; i++)
        if (items[i].frame->closeness > items[best].frame->closeness)
            best = i;
    return best;
}

const struct frame *stacks_headline(struct stacks *stacks, const struct explain_trace *trace)
{
    static const struct frame unknown;
    const struct entry *python = python_stack(stacks, trace);
    union item native[STACKS_MAX_FRAMES - EXPLAIN_MAX_PYTHON_DEPTH];

    if (python)
        return &python->items[closest(python->items, python->count)].frame->frame;

    size_t count = native_frames(stacks, trace, false, native, ARRAY_SIZE(native));

    return count ? &native[closest(native, count)].frame->frame : &unknown;
}

bool stacks_is_import(struct stacks *stacks, const struct explain_trace *trace)
{
    const struct entry *python = python_stack(stacks, trace);
    size_t at = python ? closest(python->items, python->count) : 0;

    return at && strcmp(python->items[at - 1].frame->frame.function ?: "", "_find_and_load") == 0;
}

const struct frame *stacks_innermost_python(struct stacks *stacks,
                                            const struct explain_trace *trace)
{
    const struct entry *python = python_stack(stacks, trace);

    return python ? &python->items[0].frame->frame : NULL;
}

bool stacks_awaits_autograd(struct stacks *stacks, const struct explain_trace *trace)
{
    const struct frame *frame = stacks_innermost_python(stacks, trace);

    return frame && strstr(frame->file ?: "", "/torch/autograd/");
}

static bool any_is_compiler(const union item *items, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (items[i].frame->is_compiler)
            return true;
    return false;
}

bool stacks_is_compiling(struct stacks *stacks, const struct explain_trace *trace)
{
    const struct entry *python = python_stack(stacks, trace);

    return python && any_is_compiler(python->items, python->count);
}

bool stacks_is_compiling_natively(struct stacks *stacks, const struct explain_trace *trace)
{
    union item native[STACKS_MAX_FRAMES - EXPLAIN_MAX_PYTHON_DEPTH];
    size_t count = native_frames(stacks, trace, true, native, ARRAY_SIZE(native));

    return any_is_compiler(native, count);
}

bool stacks_is_worker_thread(struct stacks *stacks, const struct explain_trace *trace)
{
    const struct entry *stack =
        find_entry(stacks, (struct entry_key){NATIVE_STACK, trace->native, 0});

    return stack && stack->on_worker_thread;
}
