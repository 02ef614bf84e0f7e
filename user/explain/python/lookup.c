#include "explain/python/lookup.h"

#include <string.h>

#include "explain/python/references.h"
#include "model/code_path.h"

#define MAX_MODULES   20000
#define MAX_GLOBALS   8192
#define FIRST_ENTRIES 16 /* Among which Python puts its own names in a module or a class */

struct lookup {
    struct python *python;
    const char *name;
    uint64_t value;
};

static void match_name(void *context, const struct reference *reference)
{
    struct lookup *lookup = context;
    char name[PYTHON_PATH_BYTES] = "";

    if (reference->kind == REFERENCE_SLOT)
        memory_text(lookup->python->memory, reference->label, name, sizeof(name));
    else if (reference->kind == REFERENCE_ATTRIBUTE || reference->kind == REFERENCE_KEY)
        python_string(lookup->python, reference->label, name, sizeof(name));
    if (*name && strcmp(name, lookup->name) == 0)
        lookup->value = reference->target;
}

uint64_t python_dict_value(struct python *python, uint64_t dict, const char *key, uint64_t limit)
{
    struct lookup lookup = {python, key, 0};

    python_visit_items(python, dict, python_type_of(python, dict), OLDEST_ITEMS, limit,
                       &(struct visitor){match_name, &lookup});
    return lookup.value;
}

uint64_t python_attribute(struct python *python, uint64_t object, const char *name)
{
    const struct python_type *type = python_type_of(python, object);
    struct lookup lookup = {python, name, 0};

    if (type)
        python_visit_attributes(python, object, type, &(struct visitor){match_name, &lookup});
    return lookup.value;
}

static uint64_t module_dict(struct python *python, const char *name)
{
    uint64_t module =
        python_dict_value(python, python_word(python, python->runtime.modules), name, MAX_MODULES);

    return python_is(python, module, PYTHON_MODULE) ? python_word(python, module + MODULE_DICT) : 0;
}

uint64_t python_global(struct python *python, const char *module, const char *name)
{
    return python_dict_value(python, module_dict(python, module), name, MAX_GLOBALS);
}

bool python_module_string(struct python *python, uint64_t dict, const char *name, char *out,
                          size_t size)
{
    return python_string(python, python_dict_value(python, dict, name, FIRST_ENTRIES), out, size);
}

bool python_module_is_own(struct python *python, uint64_t dict)
{
    char name[PYTHON_NAME_BYTES], file[PYTHON_PATH_BYTES];

    python_module_string(python, dict, "__name__", name, sizeof(name));
    python_module_string(python, dict, "__file__", file, sizeof(file));
    return path_is_users_own(file) || strcmp(name, "__main__") == 0;
}

uint64_t python_class_module(struct python *python, const struct python_type *type)
{
    char name[PYTHON_NAME_BYTES];

    if (!(type->flags & PYTHON_HEAP_TYPE) ||
        !python_module_string(python, python_word(python, type->address + TYPE_DICT), "__module__",
                              name, sizeof(name)))
        return 0;
    return module_dict(python, name);
}
