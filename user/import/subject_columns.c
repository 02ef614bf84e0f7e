/* Chooses the columns that say whose a row is; without any, whether rows take turns. */
#include <string.h>

#include "import/column_roles.h"

#define MAX_GPUS 16

/* Its values come round again and again, in the same order. */
static bool goes_round(const struct layout *layout, const struct column_study *seen)
{
    return seen->period > 1 && seen->on_time > 1 &&
           4 * seen->period * (seen->on_time + 1) >= 3 * layout->row_count;
}

static bool is_key(const struct layout *layout, const struct column_roles *roles, size_t index)
{
    const struct column *column = &layout->columns[index];
    const struct column_study *seen = &column->seen;
    bool untimed = roles->time_column == NO_COLUMN, numeric = seen->content == CONTENT_NUMBER;
    bool times_repeat =
        !untimed && 4 * layout->columns[roles->time_column].seen.changes < 3 * layout->row_count;
    bool is_index = strcasestr(column->name, "index");

    if (index == roles->time_column || index == layout->memory_column || seen->has_sizes ||
        !*seen->first)
        return false;
    if (layout->shape != SHAPE_TABLE)
        return column->heading.role == ROLE_KEY;
    if (column->heading.role == ROLE_KEY) {
        if (word_in(column->name, "pid PID pod POD container rank uuid"))
            return true;
        /* Another that never repeats may only number the rows, and numbers under "gpu" measure it.
         */
        if (!seen->period && (!times_repeat || is_index))
            return false;
        return !numeric || is_index || strcasestr(column->name, "id") ||
               strcasestr(column->name, "rank") ||
               (seen->lowest == 0 && seen->highest < MAX_GPUS) ||
               (times_repeat && goes_round(layout, seen));
    }
    if (column->heading.role != ROLE_UNKNOWN || !goes_round(layout, seen) ||
        seen->content == CONTENT_DATETIME)
        return false;
    /* Under another name or none, numbers must stand early, with the memory after them. */
    if (numeric && (index + 1 == layout->column_count || index > 2 || strpbrk(seen->first, "% ")))
        return false;
    return untimed || times_repeat || (!column->named && (!numeric || seen->lowest == 0));
}

void choose_keys(const struct layout *layout, struct column_roles *roles, bool nvidia_smi)
{
    bool has_gpu = false;

    for (size_t i = 0; i < layout->column_count && roles->key_count < MAX_KEYS; i++) {
        const char *name = layout->columns[i].name;
        bool is_gpu = nvidia_smi && strcasecmp(name, "pid") != 0 && !strcasestr(name, "host");

        if (nvidia_smi ? layout->columns[i].heading.role != ROLE_KEY : !is_key(layout, roles, i))
            continue;
        /* A GPU's model tells none apart, and one of its other names is enough. */
        if (i == roles->time_column || (is_gpu && (has_gpu || strcasestr(name, "name"))))
            continue;
        has_gpu |= is_gpu;
        roles->keys[roles->key_count++] = i;
    }
}

enum turns choose_turns(const struct layout *layout, const struct column_roles *roles, bool of_gpus)
{
    bool own_time = roles->time_column < STAMP_COLUMN;

    if (layout->reader->options->subjects)
        return TURNS_BY_COUNT;
    if (roles->key_count || layout->one_subject || (own_time && !of_gpus))
        return TURNS_NONE;
    if (layout->block >= 3 && layout->row_count <= layout->block * MAX(layout->block, MAX_GPUS))
        return TURNS_BY_BLOCK;
    return own_time && layout->columns[roles->time_column].seen.content == CONTENT_DATETIME
               ? TURNS_BY_PAUSE
               : TURNS_NONE;
}
