/* Decides how a text log is read: its shape, and then what each column is for. */
#include <fnmatch.h>

#include "import/layout.h"

/* Printed lines often split like a table, so the words on them decide. */
static size_t recognise_table_or_printed(struct layout *layout)
{
    const char *picked = layout->reader->options->column;
    size_t table_rows = recognise_table(layout);
    /* It names a column of numbers as time, memory or the like. */
    bool has_header =
        layout->delimiter != ' ' &&
        FIND_COLUMN(column, layout, column->heading.role && column->seen.content >= CONTENT_NUMBER);

    if (table_rows && picked && text_is_digit(*picked))
        return table_rows;

    /* A memory line may come once an epoch, after thousands of others. */
    size_t rows = recognise_printed(layout, has_header ? STUDIED_ROWS / 8 : SIZE_MAX);
    bool is_printed = has_header ? layout->printed.names_memory && 2 * rows > table_rows
                                 : layout->printed.names_memory || layout->printed.names_rows;

    if (rows == 0 && layout->column_count && (!table_rows || (is_printed && !picked)))
        return reader_fail(
            layout->reader,
            "nothing says which figure is the memory; pick one with --column, or use --pattern: %s",
            layout_list_columns(layout).text);
    return rows && (is_printed || !table_rows) ? rows : recognise_table(layout);
}

static void recognise_shape(struct layout *layout, const struct import_options *options)
{
    const char *format = options->pattern ? "printed" : options->format;
    size_t rows;

    if (!format)
        rows = recognise_tool(layout) ?: recognise_table_or_printed(layout);
    else if (strcmp(format, "printed") == 0)
        rows = recognise_printed(layout, SIZE_MAX);
    else
        rows = strcmp(format, "table") == 0 ? recognise_table(layout) : recognise_tool(layout);
    /* The first line that the pattern matches may be further on. */
    if (!rows && options->pattern && layout->reader->source.ended)
        reader_fail(layout->reader, "no line matches --pattern");
    if (!rows && !options->pattern)
        reader_fail(layout->reader, "found no rows of numbers%s%s; memcreep(8) lists what it reads",
                    format ? " in the format of " : "", format ?: "");
}

/* By its name, which may leave out a unit in brackets, or else by its number. */
static void pick_column(struct layout *layout, const char *typed, struct column **picked)
{
    if (!typed || (*picked = layout_column(layout, typed)))
        return;

    char *end;
    size_t length = strlen(typed), index = strtoul(typed, &end, 10) - 1 - layout->skipped_words;

    *picked = FIND_COLUMN(one, layout,
                          strncasecmp(one->name, typed, length) == 0 &&
                              strchr("([", one->name[length + strspn(one->name + length, " ")]));
    if (!*picked && !*end && index < layout->column_count && layout->shape != SHAPE_PRINTED)
        *picked = &layout->columns[index];
    if (!*picked)
        reader_fail(layout->reader, "no column '%s'; there are %s", typed,
                    layout_list_columns(layout).text);
}

bool recognise(struct layout *layout, struct reader *reader)
{
    const struct import_options *options = reader->options;

    layout_init(layout, reader);
    recognise_shape(layout, options);
    pick_column(layout, options->column, &layout->memory);
    pick_column(layout, options->time_column, &layout->time);
    pick_column(layout, options->subject_column, &layout->keys[0]);
    if (reader_failed(reader))
        return false;

    bool is_table = layout->shape == SHAPE_TABLE;
    bool nvidia_smi = is_table && FIND_COLUMN(column, layout, column->heading.from_nvidia_smi);

    choose_time(layout);
    if (nvidia_smi)
        layout->limit = FIND_COLUMN(column, layout, strcasestr(column->name, "memory.total"));
    if (options->subject_column)
        layout->key_count = 1;
    else
        choose_keys(layout, nvidia_smi);
    if (layout->memory)
        layout->measures[layout->measure_count++] = layout->memory;
    else if (!choose_measures(layout))
        return false;
    /* Without its header, nvidia-smi is known by how it writes the time. */
    if (is_table && !layout->has_header && !options->column && layout->time &&
        !fnmatch("20?[0-9]/?[0-9]/?[0-9] *.???", layout->time->seen.first, 0)) {
        layout->measures[0]->heading.signal = SIGNAL_DEVICE;
        nvidia_smi = true;
    }
    choose_turns(layout, nvidia_smi);
    layout->skips_stamps = !layout->has_stamp_lines;
    layout_rewind(layout);
    return choose_units(layout);
}
