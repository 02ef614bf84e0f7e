/* Chooses the columns that say whose a row is; without any, whether rows take turns. */
#include "import/layout.h"

/* Its values come round again and again, in the same order. */
static bool goes_round(const struct layout *layout, const struct column_study *seen)
{
    return seen->period > 1 && seen->on_time > 1 &&
           4 * seen->period * (seen->on_time + 1) >= 3 * layout->row_count;
}

static bool is_key(const struct layout *layout, const struct column *column)
{
    const struct column_study *seen = &column->seen;
    size_t number = (size_t)(column - layout->columns) + 1;
    bool numeric = seen->content == CONTENT_NUMBER, is_index = strcasestr(column->name, "index");
    bool times_repeat = layout->time && 4 * layout->time->seen.changes < 3 * layout->row_count;

    if (column == layout->memory || seen->has_sizes || !*seen->first)
        return false;
    if (layout->shape != SHAPE_TABLE)
        return column->heading.role == ROLE_KEY;
    if (column->heading.role == ROLE_KEY) {
        if (word_in(column->name, "pid PID pod POD container rank uuid"))
            return true;
        /* One that never repeats may only number the rows, and numbers under "gpu" measure it. */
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
    if (numeric && (number == layout->column_count || number > 3 || strpbrk(seen->first, "% ")))
        return false;
    return !layout->time || times_repeat || (!column->named && (!numeric || seen->lowest == 0));
}

void choose_keys(struct layout *layout, bool nvidia_smi)
{
    bool has_gpu = false;

    FOR_EACH_COLUMN(column, layout) {
        const char *name = column->name;
        bool is_gpu = nvidia_smi && strcasecmp(name, "pid") != 0 && !strcasestr(name, "host");

        if (column == layout->time || layout->key_count == MAX_KEYS ||
            (nvidia_smi ? column->heading.role != ROLE_KEY : !is_key(layout, column)))
            continue;
        /* A GPU's model tells none apart, and one of its other names is enough. */
        if (is_gpu && (has_gpu || strcasestr(name, "name")))
            continue;
        has_gpu |= is_gpu;
        layout->keys[layout->key_count++] = column;
    }
}

void choose_turns(struct layout *layout, bool of_gpus)
{
    bool own_time = layout->time && layout->time != &layout->stamp;

    if (layout->reader->options->subjects)
        layout->turns = TURNS_BY_COUNT;
    else if (layout->key_count || layout->one_subject || (own_time && !of_gpus))
        layout->turns = TURNS_NONE;
    else if (layout->block >= 3 &&
             layout->row_count <= layout->block * MAX(layout->block, MAX_GPUS))
        layout->turns = TURNS_BY_BLOCK;
    else if (own_time && layout->time->seen.content == CONTENT_DATETIME)
        layout->turns = TURNS_BY_PAUSE;
}

/* After how many samples the values come round again, if they jump about in between; or 0. */
static size_t turn_length(const struct sample *samples, size_t count, bool any_series)
{
    size_t repeats = 0, rises = 0, falls = 0;
    double moves[MAX_GPUS + 1] = {0};

    for (size_t i = MAX_GPUS; i < count; i++) {
        repeats += samples[i].seconds == samples[i - 1].seconds;
        rises += samples[i].bytes > samples[i - 1].bytes;
        falls += samples[i].bytes < samples[i - 1].bytes;
        for (size_t gap = 1; gap <= MAX_GPUS; gap++)
            moves[gap] += fabs(samples[i].bytes - samples[i - gap].bytes);
    }
    /* A sawtooth comes round too, but moves one way for long. */
    if ((!any_series && 10 * repeats < count) || 4 * MAX(rises, falls) > 3 * count ||
        moves[1] < 8.0 * MIB * (double)count)
        return 0;
    for (size_t gap = 2; gap <= MAX_GPUS; gap++)
        if (3 * moves[gap] < moves[1])
            return gap;
    return 0;
}

/* Where each row has a time or a step of its own, only a series whose times repeat is suspect. */
void check_for_turns(const struct layout *layout)
{
    const struct recording *recording = layout->reader->recording;
    bool any_series = !layout->time || (layout->shape == SHAPE_PRINTED && !recording->by_step);

    ARRAY_EACH(series, &recording->series) {
        struct sample *samples = recorded_series_unpack(*series);
        size_t length = samples ? turn_length(samples, (*series)->count, any_series) : 0;

        free(samples);
        if (length)
            reader_fail(layout->reader,
                        "'%.60s' looks like %zu GPUs or processes in turn; add --subjects %zu if "
                        "it is, or --subject-column, or else --subjects 1",
                        (*series)->name, length, length);
    }
}
