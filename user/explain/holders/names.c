#include "explain/holders/names.h"

#include <string.h>

#include "base/text.h"
#include "explain/python/code.h"
#include "explain/python/lookup.h"
#include "model/code_path.h"

#define MAX_INDEX_DIGITS 3
#define MAX_NAME_BYTES   512

struct naming {
    struct python *python;
    char name[MAX_NAME_BYTES];
    const struct python_type *class; /* If the name starts at `self` */
    bool through_library;            /* It starts in a library, or passes an object of one */
    size_t public_length;            /* Before a library's first private attribute; or 0 */
    bool in_members;                 /* The last step was to one of a torch.nn.Module's dicts */
};

static const char *label_of(struct python *python, const struct reference *step,
                            char out[PYTHON_NAME_BYTES])
{
    *out = '\0';
    if (step->kind == REFERENCE_SLOT)
        memory_text(python->memory, step->label, out, PYTHON_NAME_BYTES);
    else if (step->kind == REFERENCE_CLASS)
        text_copy(out, PYTHON_NAME_BYTES, "__class__");
    else if (step->kind != REFERENCE_INDEX && step->kind != REFERENCE_FIELD)
        python_identifier(python, step->label, out, PYTHON_NAME_BYTES);
    return out;
}

/* People write model.encoder[0] for model._modules['encoder']._modules['0']. */
static bool append_member(struct naming *naming, const struct reference *step)
{
    char key[PYTHON_NAME_BYTES];

    if (step->kind != REFERENCE_KEY)
        return false;

    bool is_index = python_string(naming->python, step->label, key, sizeof(key)) &&
                    !key[MIN(strspn(key, "0123456789"), MAX_INDEX_DIGITS)];

    if (!is_index && !python_identifier(naming->python, step->label, key, sizeof(key)))
        return false;
    *strrchr(naming->name, '.') = '\0';
    text_append(naming->name, MAX_NAME_BYTES, is_index ? "[%s]" : ".%s", key);
    return true;
}

static void append_step(struct naming *naming, const struct reference *step)
{
    static const char *const members[] = {"*._modules", "*._parameters", "*._buffers", NULL};
    char text[PYTHON_NAME_BYTES];
    const char *label = label_of(naming->python, step, text);

    if (naming->in_members && append_member(naming, step))
        label = NULL;
    else if (step->kind == REFERENCE_INDEX)
        text_append(naming->name, MAX_NAME_BYTES, "[%lu]", step->label);
    else if (step->kind == REFERENCE_KEY)
        text_append(naming->name, MAX_NAME_BYTES, *label ? "['%s']" : "[...]", label);
    else if (step->kind != REFERENCE_CACHE && step->kind != REFERENCE_FIELD)
        text_append(naming->name, MAX_NAME_BYTES, "%s%s", *naming->name ? "." : "",
                    *label ? label : "?");
    naming->in_members = label && text_matches_any(naming->name, members);
}

/* Behind a library's objects, an instance of the user's class is better known as `self`. */
static void take_step(struct naming *naming, uint64_t owner, const struct reference *step)
{
    struct python *python = naming->python;
    const struct python_type *type = python_type_of(python, owner);
    bool is_attribute = (step->kind == REFERENCE_ATTRIBUTE || step->kind == REFERENCE_SLOT) &&
                        type && type->kind != PYTHON_TYPE;
    bool is_own = is_attribute && python_module_is_own(python, python_class_module(python, type));
    char label[PYTHON_NAME_BYTES];

    if (is_own && naming->through_library)
        *naming = (struct naming){python, "self", .class = type};

    size_t length = strlen(naming->name);

    append_step(naming, step);
    naming->in_members = naming->in_members && python_attribute(python, owner, "_forward_hooks");
    if (!is_attribute || is_own || naming->in_members)
        return;
    naming->through_library = true;
    if (*label_of(python, step, label) == '_' && !naming->public_length)
        naming->public_length = length;
}

static void set_module_file(struct python *python, uint64_t dict, struct holder *holder)
{
    char file[PYTHON_PATH_BYTES];

    if (python_module_string(python, dict, "__file__", file, sizeof(file)))
        holder->file = strdup(file);
}

static void set_class(struct python *python, const struct python_type *class, struct holder *holder)
{
    holder->class_name = strdup(class->name);
    set_module_file(python, python_class_module(python, class), holder);
}

static void set_function(struct python *python, uint64_t code, struct holder *holder)
{
    struct python_place place;

    if (python_code_names(python, code, &place)) {
        holder->function = strdup(place.function);
        holder->file = strdup(place.file);
    }
}

static bool is_own_code(struct python *python, uint64_t code)
{
    struct python_place place;

    return python_code_names(python, code, &place) && path_is_users_own(place.file);
}

static void begin_name(struct naming *naming, const struct path *root)
{
    struct python *python = naming->python;
    bool is_variable = root->last.kind == REFERENCE_VARIABLE;

    naming->through_library = !(is_variable ? is_own_code(python, root->last.code) : root->own);
    if (!is_variable && !root->own)
        python_module_string(python, root->last.code, "__name__", naming->name, MAX_NAME_BYTES);
    append_step(naming, &root->last);
    if (is_variable && strcmp(naming->name, "self") == 0)
        naming->class = python_type_of(python, root->last.target);
}

bool names_give(struct python *python, const struct paths *paths, const struct path *path,
                bool whole_object, struct holder *holder)
{
    const struct path *steps[PATH_MAX_STEPS];
    size_t count = paths_steps(paths, path, steps), first = 0;
    struct naming naming = {.python = python};

    if (!count)
        return false;
    /* A name starts afresh at a variable: nobody writes f.__closure__[0].cell_contents. */
    for (size_t i = 0; i < count; i++)
        first = steps[i]->last.kind == REFERENCE_VARIABLE ? i : first;
    begin_name(&naming, steps[first]);

    bool starts_own = !naming.through_library;

    for (size_t i = first + 1; i < count; i++)
        take_step(&naming, steps[i - 1]->last.target, &steps[i]->last);
    if (naming.class) {
        set_class(python, naming.class, holder);
        starts_own = python_module_is_own(python, python_class_module(python, naming.class));
    } else if (steps[first]->last.kind == REFERENCE_VARIABLE) {
        set_function(python, steps[first]->last.code, holder);
    } else {
        set_module_file(python, steps[first]->last.code, holder);
    }
    if (whole_object && starts_own && naming.public_length)
        naming.name[naming.public_length] = '\0';
    holder->name = strdup(naming.name);
    return starts_own && (whole_object || !naming.public_length);
}

void names_give_in_class(struct python *python, const struct python_type *class,
                         const struct reference *step, struct holder *holder)
{
    struct naming naming = {python, "self", .class = class};

    append_step(&naming, step);
    holder->name = strdup(naming.name);
    set_class(python, class, holder);
}

bool names_give_variable(struct python *python, const struct reference *variable,
                         struct holder *holder)
{
    char label[PYTHON_NAME_BYTES];

    holder->name = *label_of(python, variable, label) ? strdup(label) : NULL;
    set_function(python, variable->code, holder);
    return is_own_code(python, variable->code);
}
