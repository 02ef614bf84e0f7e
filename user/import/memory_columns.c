/* Chooses the columns that are memory, and their units. */
#include "import/layout.h"

#define SURELY_BYTES 1e7 /* With no unit, a column that reaches this is taken to be in bytes */

static bool is_time_or_key(const struct layout *layout, const struct column *column)
{
    for (size_t i = 0; i < layout->key_count; i++)
        if (layout->keys[i] == column)
            return true;
    return column == layout->time;
}

enum merit {
    MERIT_NONE,
    MERIT_UNKNOWN,
    MERIT_SIDE,
    MERIT_MEMORY,
    MERIT_FREE,
    MERIT_AVAILABLE,
    MERIT_NVIDIA_SMI
};

/* What is left counts only if no column is memory in use. */
static enum merit merit_of(const struct layout *layout, const struct column *column, bool has_use)
{
    const struct column_study *seen = &column->seen;
    enum role role = column->heading.role;
    /* A column may be empty for longer than the rows that were looked at. */
    bool numeric =
        seen->content == CONTENT_NUMBER || (seen->content == CONTENT_NONE && column->named);

    if (is_time_or_key(layout, column) || !numeric || (seen->has_others && !seen->has_sizes))
        return MERIT_NONE;
    if (heading_counts_down(&column->heading))
        return has_use ? MERIT_NONE : role == ROLE_FREE ? MERIT_FREE : MERIT_AVAILABLE;
    if (column->heading.from_nvidia_smi)
        return MERIT_NVIDIA_SMI;
    if (role == ROLE_MEMORY || role == ROLE_SIDE_MEMORY)
        return role == ROLE_MEMORY ? MERIT_MEMORY : MERIT_SIDE;
    /* Of docker's pairs of sizes, only the first is memory. */
    if (seen->has_limits && column != FIND_COLUMN(first, layout, first->seen.has_limits))
        return MERIT_NONE;
    if (seen->has_sizes && role != ROLE_OTHER && role != ROLE_PERCENT &&
        !(seen->has_limits && column->named))
        return MERIT_MEMORY;
    /* A table's own row numbers stand first, under no name. */
    if (column == layout->columns && layout->has_header && !column->named)
        return MERIT_NONE;
    return role == ROLE_UNKNOWN ? MERIT_UNKNOWN : MERIT_NONE;
}

/* By its name; or it is a peak, or has no name but must be bytes. */
static bool is_use(const struct layout *layout, const struct column *column)
{
    enum merit merit = merit_of(layout, column, true);

    return !column->heading.names_cache &&
           (merit >= MERIT_MEMORY ||
            (merit == MERIT_SIDE && column->seen.rises && !column->seen.falls) ||
            (merit == MERIT_UNKNOWN && column->seen.highest >= SURELY_BYTES));
}

/* With no header, the memory is what varies, and a size that stays above it is its limit. */
static void drop_constants(struct layout *layout)
{
    struct column *highest = layout->measures[0], *lowest = highest;
    size_t kept = 0;

    for (size_t i = 0; i < layout->measure_count; i++) {
        struct column *column = layout->measures[i];

        if (column->seen.changes)
            layout->measures[kept++] = column;
        highest = column->seen.highest > highest->seen.highest ? column : highest;
        lowest = column->seen.highest < lowest->seen.highest ? column : lowest;
    }
    if (highest->seen.has_sizes && !highest->seen.changes && highest != lowest) {
        layout->limit = highest;
        if (!kept)
            layout->measures[kept++] = lowest;
    }

    const struct column_study *seen = &layout->measures[0]->seen;

    /* One that mostly falls may be the memory that is free. */
    layout->measure_count = seen->falls > 10 + 3 * seen->rises ? 0 : kept;
}

bool choose_measures(struct layout *layout)
{
    /* Grafana names its columns for pods and queries, so a word in one of them says little. */
    bool grafana = layout->shape == SHAPE_TABLE && layout->time == layout->columns &&
                   strcasecmp(layout->time->name, "Time") == 0;
    bool has_use = FIND_COLUMN(column, layout, is_use(layout, column));
    bool has_percent = FIND_COLUMN(column, layout, column->heading.role == ROLE_PERCENT);
    enum merit best = MERIT_UNKNOWN;
    char left_out[200] = "";

    FOR_EACH_COLUMN(column, layout)
        best = MAX(best, merit_of(layout, column, has_use));
    FOR_EACH_COLUMN(column, layout) {
        enum merit merit = merit_of(layout, column, has_use);
        bool like_the_rest = merit && merit < MERIT_FREE && grafana &&
                             (best < MERIT_FREE || merit != MERIT_SIDE) &&
                             (column->seen.content == CONTENT_NONE || column->seen.has_sizes ||
                              column->seen.highest >= SURELY_BYTES);

        if (merit == best || like_the_rest)
            layout->measures[layout->measure_count++] = column;
        else if (merit && best != MERIT_NVIDIA_SMI)
            LIST_ADD(left_out, ", ", "'%.40s'", column->name);
    }
    if (layout->measure_count > 1 && !layout->has_header)
        drop_constants(layout);
    if (layout->measure_count == 0 || (layout->measure_count > 1 && !layout->has_header))
        return reader_fail(
            layout->reader,
            "%s which column is the memory%s; pick one with --column, or use --pattern: %s",
            layout->has_header ? "nothing says" : "no header says",
            has_percent ? ", and a percentage is not a size" : "",
            layout_list_columns(layout).text);
    if (*left_out)
        reader_note(layout->reader, "left out %s (--column picks a column)", left_out);
    if (best == MERIT_FREE && !layout->measures[0]->heading.signal)
        reader_note(layout->reader,
                    "free memory also falls as the page cache fills; available memory is safer");
    else if (!*left_out && best == MERIT_UNKNOWN && layout->measure_count > 1)
        reader_note(layout->reader,
                    "no name says which column is memory; took each (--column picks one)");
    return true;
}

bool choose_units(struct layout *layout)
{
    struct reader *reader = layout->reader;
    const struct column *unitless = NULL;

    for (size_t i = 0; i < layout->measure_count; i++) {
        struct column *column = layout->measures[i];

        if (*column->seen.unclear_number)
            return reader_fail(reader,
                               "'%s' in '%s' may have a decimal mark or a thousands separator; "
                               "give the decimal mark with --decimal . or --decimal ,",
                               column->seen.unclear_number, column->name);
        if (column->heading.role == ROLE_PERCENT && !column->seen.has_sizes &&
            reader->options->unit_bytes == 0)
            return reader_fail(reader, "'%s' is a percentage; give the size of 1%% with --unit",
                               column->name);
        if (reader->options->unit_bytes > 0)
            column->heading.unit_bytes = reader->options->unit_bytes;
        if (column->heading.unit_bytes > 0 || column->seen.has_sizes)
            continue;
        column->heading.unit_bytes = 1;
        if (column->seen.content && (!unitless || column->seen.highest > unitless->seen.highest))
            unitless = column;
    }
    /* A script prints ru_maxrss or VmRSS, in KiB, as often as it prints bytes. */
    if (unitless &&
        !(unitless->seen.highest >= SURELY_BYTES * (layout->shape == SHAPE_PRINTED ? 10 : 1)))
        return reader_fail(reader,
                           "nothing gives the unit of '%s', where the first value is %s; add "
                           "--unit B, KiB, MiB or GiB%s",
                           unitless->name, unitless->seen.first,
                           layout->measure_count > 1 ? ", and pick one with --column" : "");
    if (unitless)
        reader_note(reader, "nothing gives the unit; took bytes, by the size of the numbers "
                            "(--unit sets it)");
    return true;
}
