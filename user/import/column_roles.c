#include "import/column_roles.h"

#include <fnmatch.h>
#include <string.h>

#include "base/text.h"

struct column_list list_columns(const struct layout *layout)
{
    struct column_list list = {""};

    for (size_t i = 0; i < layout->column_count; i++) {
        const struct column *column = &layout->columns[i];

        if (layout->shape == SHAPE_PRINTED && column->seen.content)
            text_append(list.text, sizeof(list.text), "%s'%.40s'", *list.text ? ", " : "",
                        column->name);
        else if (layout->shape == SHAPE_TABLE || (layout->shape == SHAPE_TOOL && column->named))
            text_append(list.text, sizeof(list.text), "%s%zu '%.40s'", i ? ", " : "",
                        layout->skipped_words + i + 1,
                        column->named ? column->name : column->seen.first);
    }
    return list;
}

/* By its name, which may leave out a unit in brackets, or else by its number. Or not wanted. */
static int find_column(const struct layout *layout, const char *wanted, size_t *found)
{
    char *end;

    if (!wanted)
        return 0;
    for (*found = 0; *found < layout->column_count; ++*found)
        if (strcmp(layout->columns[*found].name, wanted) == 0)
            return 0;
    for (*found = 0; *found < layout->column_count; ++*found) {
        const char *name = layout->columns[*found].name;
        size_t length = strlen(wanted);

        if (strncasecmp(name, wanted, length) == 0 &&
            strchr("([", name[length + strspn(name + length, " ")]))
            return 0;
    }
    *found = strtoul(wanted, &end, 10) - 1 - layout->skipped_words;
    if (!*end && *found < layout->column_count && layout->shape != SHAPE_PRINTED)
        return 0;
    return reader_fail(layout->reader, "no column '%s'; there are %s", wanted,
                       list_columns(layout).text);
}

int column_roles_choose(struct layout *layout, struct column_roles *roles)
{
    const struct import_options *options = layout->reader->options;
    int err = find_column(layout, options->column, &layout->memory_column);
    bool nvidia_smi = false;

    *roles = (struct column_roles){best_time_column(layout), .date_column = NO_COLUMN};
    err = err ?: find_column(layout, options->time_column, &roles->time_column);
    err = err ?: find_column(layout, options->subject_column, &roles->keys[0]);
    if (err)
        return err;
    choose_time_unit(layout, roles);
    for (size_t i = 0; layout->shape == SHAPE_TABLE && i < layout->column_count; i++)
        nvidia_smi |= layout->columns[i].heading.from_nvidia_smi;
    for (size_t i = 0; nvidia_smi && i < layout->column_count; i++)
        if (strcasestr(layout->columns[i].name, "memory.total"))
            layout->limit_column = i;
    if (options->subject_column)
        roles->key_count = 1;
    else
        choose_keys(layout, roles, nvidia_smi);
    if (layout->memory_column != NO_COLUMN)
        roles->measures[roles->measure_count++].column = layout->memory_column;
    else if ((err = choose_measures(layout, roles)))
        return err;
    /* Without its header, nvidia-smi is known by how it writes the time. */
    if (!layout->has_header && !options->column &&
        !fnmatch("20?[0-9]/?[0-9]/?[0-9] *.???", layout->columns[0].seen.first, 0)) {
        layout->columns[roles->measures[0].column].heading.signal = SIGNAL_DEVICE;
        nvidia_smi = true;
    }
    roles->turns = choose_turns(layout, roles, nvidia_smi);
    return choose_units(layout, roles);
}
