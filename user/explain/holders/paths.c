#include "explain/holders/paths.h"

#include <stdlib.h>

#include "base/macros.h"
#include "explain/python/buffer.h"
#include "explain/python/code.h"
#include "explain/python/lookup.h"
#include "model/code_path.h"

#define MAX_PATHS       400000
#define MAX_ITEMS       512  /* Followed in each container */
#define MAX_OWN_ITEMS   4096 /* In the user's own, which may have a list for each class */
#define MAX_FIXED_ITEMS 256  /* A longer list holds records, not the parts of a program */
#define MAX_MODULES     20000
#define MIN_LENGTH      4096 /* Of a string or the like that is worth a path */

struct python_module {
    uint64_t dict;
    bool own;
};

struct search {
    struct python *python;
    const struct path_search *options;
    struct cpu_budget *budget;
    struct paths *paths;
    struct address_set seen;
    ARRAY_OF(struct python_module) modules;
    size_t expanded;
    const struct address_set *only_paths;
    /* What the references that are being visited come from. */
    int32_t parent;
    uint64_t globals, frame;
    bool own;
    bool lasting_only;
    bool items_may_shift;
    bool private_names; /* Those that begin with an underscore, which come second */
};

/* The object may have been replaced, and freed, since the page with its field was read. */
static const struct python_type *current_type(struct search *search, struct path *path)
{
    struct python *python = search->python;
    const struct python_type *type = python_type_of(python, path->last.target);
    bool is_followed = (path->own && path->parent < 0) ||
                       address_set_has(search->options->value_paths, path->hash);

    if (!is_followed && (type || path->may_shift))
        return type;
    memory_forget_page(python->memory, path->last.field);
    path->last.target = python_field(python, path->last.field);
    memory_forget_page(python->memory, path->last.target);
    return python_type_of(python, path->last.target);
}

static bool needs_path(struct search *search, uint64_t object, const struct python_type *type)
{
    if (type->kind == PYTHON_TENSOR || type->kind == PYTHON_NDARRAY)
        return true;
    if (type->kind != PYTHON_MEMORYVIEW && python_has_buffer(type))
        return python_word(search->python, object + OBJECT_SIZE) >= MIN_LENGTH;
    /* A module's globals are roots in their own right. */
    return type->kind != PYTHON_NUMBER && type->kind != PYTHON_CODE &&
           type->kind != PYTHON_MODULE && !address_set_has(&search->seen, object);
}

static uint64_t mix(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * 0x9e3779b97f4a7c15ULL;
    return hash ^ hash >> 29;
}

static bool is_frames_variable(const struct path *path)
{
    return path->parent < 0 && path->last.kind == REFERENCE_VARIABLE;
}

static void add_path(void *context, const struct reference *reference)
{
    struct search *search = context;
    struct path path = search->parent < 0 ? (struct path){.own = search->own}
                                          : search->paths->list.items[search->parent];

    path.last = *reference;
    path.parent = search->parent;
    path.may_shift |= reference->kind == REFERENCE_INDEX && search->items_may_shift;
    if (search->parent < 0 && reference->kind == REFERENCE_ATTRIBUTE)
        path.last.code = search->globals;
    /* Each thread, and each closure, has its own variable of the same name. */
    path.hash = mix(mix(mix(path.hash, reference->kind), reference->label),
                    reference->kind == REFERENCE_VARIABLE ? reference->field : path.last.code) |
                1;
    if (cpu_budget_spent(search->budget) ||
        (search->only_paths && !address_set_has(search->only_paths, path.hash)))
        return;

    const struct python_type *type = current_type(search, &path);

    if (!type || !needs_path(search, path.last.target, type))
        return;
    /* The frame may have passed to another call by now, and the object is then that call's. */
    if (is_frames_variable(&path) &&
        python_frame_code(search->python, search->frame) != reference->code)
        return;
    path.is_value = python_is_value(type);
    path.is_alias = !address_set_add(&search->seen, path.last.target);
    path.through_item |= reference->kind == REFERENCE_INDEX || reference->kind == REFERENCE_KEY;
    search->paths->complete &= ARRAY_ADD(&search->paths->list, MAX_PATHS, path) != NULL;
}

/* A variable that has changed its type since it was found is more likely another call's. */
static const struct python_type *type_to_expand(struct search *search, struct path *path)
{
    uint64_t found = path->last.target;
    const struct python_type *before = python_type_of(search->python, found);
    const struct python_type *type = current_type(search, path);

    if (!is_frames_variable(path) || !before || type == before)
        return type;
    path->last.target = found;
    return python_type_of(search->python, found);
}

static void expand(struct search *search)
{
    const struct visitor visitor = {add_path, search};

    for (; search->expanded < search->paths->list.count && !search->budget->spent;
         search->expanded++) {
        struct path *path = &search->paths->list.items[search->expanded];
        const struct python_type *type = path->is_alias ? NULL : type_to_expand(search, path);
        uint64_t object = path->last.target;

        if (!type)
            continue;
        search->parent = (int32_t)search->expanded;
        search->items_may_shift = type->kind == PYTHON_DEQUE ||
                                  python_length(search->python, object, type) > MAX_FIXED_ITEMS;
        python_visit_attributes(search->python, object, type, &visitor);
        python_visit_items(search->python, object, type, OLDEST_ITEMS,
                           search->own ? MAX_OWN_ITEMS : MAX_ITEMS, &visitor);
    }
    search->parent = -1;
}

static void add_own_global(void *context, const struct reference *reference)
{
    struct search *search = context;
    char name[PYTHON_NAME_BYTES];

    python_identifier(search->python, reference->label, name, sizeof(name));
    if ((*name == '_') == search->private_names)
        add_path(search, reference);
}

/* Of a notebook's `_oh` and `Out`, which are one dict, its user knows only the second. */
static void add_globals(struct search *search, uint64_t dict)
{
    search->globals = dict;
    for (int pass = 0; pass <= search->own; pass++) {
        search->private_names = pass;
        python_visit_namespace(search->python, dict,
                               &(struct visitor){search->own ? add_own_global : add_path, search});
    }
}

static void add_frame(struct search *search, uint64_t frame)
{
    struct python *python = search->python;
    uint64_t code = python_frame_code(python, frame);
    uint64_t globals = python_word(python, frame + python->runtime.layout->frame_globals);
    struct python_place place;

    if (cpu_budget_spent(search->budget) || !python_code_names(python, code, &place) ||
        path_is_users_own(place.file) != search->own)
        return;
    /* A script that runpy or exec runs has globals but no module. */
    if (address_set_add(&search->seen, globals))
        add_globals(search, globals);
    search->frame = frame;
    if (!search->lasting_only || address_set_has(search->options->lasting_code, code))
        python_visit_locals(python, frame, &(struct visitor){add_path, search});
}

static void note_module(void *context, const struct reference *reference)
{
    struct search *search = context;
    uint64_t dict = python_word(search->python, reference->target + MODULE_DICT);

    if (python_is(search->python, reference->target, PYTHON_MODULE) &&
        address_set_add(&search->seen, dict))
        ARRAY_ADD(&search->modules, MAX_MODULES,
                  (struct python_module){dict, python_module_is_own(search->python, dict)});
}

static void add_modules(struct search *search)
{
    for (size_t i = 0; i < search->modules.count; i++)
        if (search->modules.items[i].own == search->own)
            add_globals(search, search->modules.items[i].dict);
}

static void search_frames(struct search *search, bool lasting_only)
{
    search->lasting_only = lasting_only;
    ARRAY_EACH(frame, search->options->frames)
        add_frame(search, *frame);
    expand(search);
}

static void search_generators(struct search *search)
{
    search->lasting_only = false;
    for (size_t i = 0; i < search->options->generator_count; i++)
        add_frame(search, python_generator_frame(search->python, search->options->generators[i]));
    expand(search);
}

/* The order must not depend on `everywhere`, or an object's path would. */
static void search_all(struct search *search)
{
    search->own = true;
    add_modules(search);
    search_frames(search, true);
    search_generators(search);
    search_frames(search, false);
    search->own = false;
    search_frames(search, true);
    search_generators(search);
    search->only_paths = search->options->everywhere ? NULL : search->options->value_paths;
    add_modules(search);
    expand(search);
    search_frames(search, false);
}

void paths_find(struct python *python, const struct path_search *options, struct cpu_budget *budget,
                struct paths *paths)
{
    struct search search = {python, options, budget, paths, .parent = -1};
    uint64_t modules = python_word(python, python->runtime.modules);

    *paths = (struct paths){.complete = true};
    python_visit_items(python, modules, python_type_of(python, modules), OLDEST_ITEMS, MAX_MODULES,
                       &(struct visitor){note_module, &search});
    memory_forget(python->memory);
    search_all(&search);
    paths->complete &= !budget->spent && search.modules.count;
    address_set_release(&search.seen);
    free(search.modules.items);
}

size_t paths_steps(const struct paths *paths, const struct path *path,
                   const struct path *steps[PATH_MAX_STEPS])
{
    size_t count = 1;

    for (const struct path *at = path; at->parent >= 0; at = &paths->list.items[at->parent])
        if (++count > PATH_MAX_STEPS)
            return 0;
    for (size_t i = count - 1; i > 0; i--, path = &paths->list.items[path->parent])
        steps[i] = path;
    steps[0] = path;
    return count;
}

static void match_step(void *context, const struct reference *reference)
{
    struct reference *step = context;

    if (reference->kind == step->kind && reference->label == step->label)
        *step = *reference;
}

size_t paths_follow(struct python *python, const struct paths *paths, const struct path *path,
                    struct reference steps[PATH_MAX_STEPS])
{
    const struct path *old[PATH_MAX_STEPS];
    size_t count = paths_steps(paths, path, old);
    bool moved = false;

    memory_forget(python->memory);
    for (size_t i = 0; i < count; i++) {
        uint64_t parent = i ? steps[i - 1].target : 0;
        const struct python_type *type = moved ? python_type_of(python, parent) : NULL;
        const struct visitor visitor = {match_step, &steps[i]};

        steps[i] = old[i]->last;
        steps[i].target = moved ? 0 : python_field(python, steps[i].field);
        if (type) {
            python_visit_attributes(python, parent, type, &visitor);
            python_visit_items(python, parent, type, OLDEST_ITEMS, MAX_OWN_ITEMS, &visitor);
        }
        if (!steps[i].target)
            return 0;
        moved |= steps[i].target != old[i]->last.target;
    }
    return count;
}
