#include "explain/holders/paths.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "explain/python/code.h"
#include "model/code_path.h"

#define MAX_PATHS      400000
#define MAX_ITEMS      512 /* Followed in each container */
#define MAX_MODULES    20000
#define MAX_THREADS    1024
#define MAX_FRAMES     256
#define MAX_NAME_STEPS 16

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
    /* What the references that are being visited come from. */
    int32_t parent;
    uint64_t globals;
    bool own;
    bool lasting_only;
};

struct lookup {
    struct python *python;
    const char *name;
    uint64_t value;
};

static void match_name(void *context, const struct reference *reference)
{
    struct lookup *lookup = context;
    char name[PYTHON_NAME_BYTES];

    if (python_identifier(lookup->python, reference->label, name, sizeof(name)) &&
        strcmp(name, lookup->name) == 0)
        lookup->value = reference->target;
}

/* __name__ or __file__, which are among a module's first entries. */
static bool module_string(struct python *python, uint64_t dict, const char *name, char *out,
                          size_t size)
{
    struct lookup lookup = {python, name, 0};

    python_visit_items(python, dict, python_type_of(python, dict), OLDEST_ITEMS, 16,
                       &(struct visitor){match_name, &lookup});
    return python_string(python, lookup.value, out, size);
}

static void add_path(void *context, const struct reference *reference)
{
    struct search *search = context;

    if (cpu_budget_spent(search->budget) || address_set_has(&search->seen, reference->target))
        return;

    const struct python_type *type = python_type_of(search->python, reference->target);

    /* The earlier kinds refer to nothing. A module's globals are roots in their own right. */
    if (!type || (type->kind != PYTHON_OTHER && type->kind < PYTHON_LIST) ||
        type->kind == PYTHON_MODULE)
        return;

    struct path *path = ARRAY_ADD(&search->paths->list, MAX_PATHS, (struct path){0});

    if (!path || !address_set_add(&search->seen, reference->target))
        search->paths->complete = false;
    if (!path)
        return;

    uint64_t before = search->parent < 0 ? 0 : search->paths->list.items[search->parent].hash;
    uint64_t hash =
        ((before << 32 | reference->kind) ^ reference->label << 3) * 0x9e3779b97f4a7c15ULL;

    *path = (struct path){*reference, search->parent, (uint32_t)(hash >> 32), search->own};
    if (search->parent < 0 && reference->kind == REFERENCE_ATTRIBUTE)
        path->last.code = search->globals;
}

static void expand(struct search *search)
{
    const struct visitor visitor = {add_path, search};

    for (; search->expanded < search->paths->list.count && !search->budget->spent;
         search->expanded++) {
        uint64_t object = search->paths->list.items[search->expanded].last.target;
        const struct python_type *type = python_type_of(search->python, object);

        if (!type)
            continue;
        search->parent = (int32_t)search->expanded;
        python_visit_attributes(search->python, object, type, &visitor);
        python_visit_items(search->python, object, type, OLDEST_ITEMS, MAX_ITEMS, &visitor);
    }
    search->parent = -1;
}

static void add_globals(struct search *search, uint64_t dict)
{
    search->globals = dict;
    python_visit_namespace(search->python, dict, &(struct visitor){add_path, search});
}

static void add_frame(void *context, uint64_t frame)
{
    struct search *search = context;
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
    if (!search->lasting_only || address_set_has(search->options->lasting_code, code))
        python_visit_locals(python, frame, &(struct visitor){add_path, search});
}

static void note_module(void *context, const struct reference *reference)
{
    struct search *search = context;
    uint64_t dict = python_word(search->python, reference->target + MODULE_DICT);
    char name[PYTHON_NAME_BYTES], file[PYTHON_PATH_BYTES];

    if (!python_is(search->python, reference->target, PYTHON_MODULE) ||
        !address_set_add(&search->seen, dict))
        return;
    module_string(search->python, dict, "__name__", name, sizeof(name));
    module_string(search->python, dict, "__file__", file, sizeof(file));
    ARRAY_ADD(&search->modules, MAX_MODULES,
              (struct python_module){dict, path_is_users_own(file) || !strcmp(name, "__main__")});
}

static void search_from(struct search *search, bool own)
{
    struct python *python = search->python;

    search->own = own;
    for (size_t i = 0; i < search->modules.count; i++)
        if (search->modules.items[i].own == own)
            add_globals(search, search->modules.items[i].dict);
    search->lasting_only = true;
    paths_each_frame(python, add_frame, search);
    expand(search);
    search->lasting_only = false;
    for (size_t i = 0; i < search->options->generator_count; i++)
        add_frame(search, python_generator_frame(python, search->options->generators[i]));
    expand(search);
    paths_each_frame(python, add_frame, search);
    expand(search);
}

void paths_find(struct python *python, const struct path_search *options, struct cpu_budget *budget,
                struct paths *paths)
{
    struct search search = {python, options, budget, paths, .parent = -1};
    uint64_t modules = python_word(python, python->runtime.modules);

    *paths = (struct paths){.complete = true};
    python_visit_items(python, modules, python_type_of(python, modules), OLDEST_ITEMS, MAX_MODULES,
                       &(struct visitor){note_module, &search});
    search_from(&search, true);
    if (!options->own_only)
        search_from(&search, false);
    paths->complete &= !budget->spent && search.modules.count;
    address_set_release(&search.seen);
    free(search.modules.items);
}

void paths_each_frame(struct python *python, void (*visit)(void *context, uint64_t frame),
                      void *context)
{
    uint64_t thread = python_word(python, python->runtime.threads);

    for (int i = 0; i < MAX_THREADS && thread; i++) {
        uint64_t frames[MAX_FRAMES], frame = python_thread_frame(python, thread);
        size_t depth = 0;

        for (; frame && depth < MAX_FRAMES; depth++) {
            frames[depth] = frame;
            frame = python_word(python, frame + python->runtime.layout->frame_previous);
        }
        while (depth)
            visit(context, frames[--depth]);
        thread = python_word(python, thread + THREAD_NEXT);
    }
}

static void append_step(struct python *python, const struct reference *step, char *out, size_t size)
{
    char label[PYTHON_NAME_BYTES];
    const char *dot = *out ? "." : "";

    switch (step->kind) {
    case REFERENCE_ATTRIBUTE:
    case REFERENCE_VARIABLE:
        text_append(out, size, "%s%s", dot,
                    python_identifier(python, step->label, label, sizeof(label)) ? label : "?");
        break;
    case REFERENCE_SLOT:
        text_append(out, size, "%s%s", dot,
                    python_c_name(python, step->label, label, sizeof(label)) ? label : "?");
        break;
    case REFERENCE_INDEX:
        text_append(out, size, "[%lu]", step->label);
        break;
    case REFERENCE_KEY:
        if (python_identifier(python, step->label, label, sizeof(label)))
            text_append(out, size, "['%s']", label);
        else
            text_append(out, size, "[...]");
        break;
    case REFERENCE_CLASS:
        text_append(out, size, "%s__class__", dot);
        break;
    case REFERENCE_CACHE:
        break;
    }
}

static void name_scope(struct python *python, const struct path *root, struct holder *holder,
                       char *name, size_t size)
{
    struct python_place place;

    if (root->last.kind == REFERENCE_VARIABLE) {
        if (python_code_names(python, root->last.code, &place)) {
            holder->function = strdup(place.function);
            holder->file = strdup(place.file);
        }
        return;
    }
    if (module_string(python, root->last.code, "__file__", place.file, sizeof(place.file)))
        holder->file = strdup(place.file);
    if (!root->own)
        module_string(python, root->last.code, "__name__", name, size);
}

void paths_name(struct python *python, const struct paths *paths, const struct path *path,
                struct holder *holder)
{
    const struct path *steps[MAX_NAME_STEPS];
    char name[512] = "";
    size_t count = 0;

    /* A name starts afresh at a variable: nobody writes f.__closure__[0].cell_contents. */
    for (;; path = &paths->list.items[path->parent]) {
        if (count == MAX_NAME_STEPS)
            return;
        steps[count++] = path;
        if (path->parent < 0 || path->last.kind == REFERENCE_VARIABLE)
            break;
    }
    name_scope(python, path, holder, name, sizeof(name));
    while (count)
        append_step(python, &steps[--count]->last, name, sizeof(name));
    holder->name = strdup(name);
}
