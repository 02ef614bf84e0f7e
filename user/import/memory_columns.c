/* Chooses the columns that are memory, and their units. */
#include <string.h>

#include "base/text.h"
#include "import/column_roles.h"

#define SURELY_BYTES 1e7 /* With no unit, a column that reaches this is taken to be in bytes */

static bool has_key(const struct column_roles *roles, size_t index)
{
    for (size_t i = 0; i < roles->key_count; i++)
        if (roles->keys[i] == index)
            return true;
    return false;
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
static enum merit merit_as_memory(const struct layout *layout, const struct column_roles *roles,
                                  size_t index, bool has_use)
{
    const struct column *column = &layout->columns[index];
    const struct column_study *seen = &column->seen;
    enum role role = column->heading.role;
    /* A column may be empty for longer than the rows that were looked at. */
    bool numeric =
        seen->content == CONTENT_NUMBER || (seen->content == CONTENT_NONE && column->named);

    if (index == roles->time_column || has_key(roles, index) || !numeric ||
        (seen->has_others && !seen->has_sizes))
        return MERIT_NONE;
    if (heading_counts_down(&column->heading))
        return has_use ? MERIT_NONE : role == ROLE_FREE ? MERIT_FREE : MERIT_AVAILABLE;
    if (column->heading.from_nvidia_smi)
        return MERIT_NVIDIA_SMI;
    if (role == ROLE_MEMORY || role == ROLE_SIDE_MEMORY)
        return role == ROLE_MEMORY ? MERIT_MEMORY : MERIT_SIDE;
    /* Of docker's pairs of sizes, only the first is memory. */
    for (size_t i = 0; seen->has_limits && i < index; i++)
        if (layout->columns[i].seen.has_limits)
            return MERIT_NONE;
    if (seen->has_sizes && role != ROLE_OTHER && role != ROLE_PERCENT &&
        !(seen->has_limits && column->named))
        return MERIT_MEMORY;
    /* A table's own row numbers stand first, under no name. */
    return role != ROLE_UNKNOWN || (index == 0 && layout->has_header && !column->named)
               ? MERIT_NONE
               : MERIT_UNKNOWN;
}

/* With no header, the memory is what varies, and a size that stays above it is its limit. */
static void drop_constants(struct layout *layout, struct column_roles *roles)
{
    const struct column *columns = layout->columns;
    size_t kept = 0, highest = roles->measures[0].column, lowest = highest;

    for (size_t i = 0; i < roles->measure_count; i++) {
        size_t column = roles->measures[i].column;

        if (columns[column].seen.changes)
            roles->measures[kept++].column = column;
        if (columns[column].seen.highest > columns[highest].seen.highest)
            highest = column;
        if (columns[column].seen.highest < columns[lowest].seen.highest)
            lowest = column;
    }
    if (columns[highest].seen.has_sizes && !columns[highest].seen.changes && highest != lowest) {
        layout->limit_column = highest;
        if (!kept)
            roles->measures[kept++].column = lowest;
    }

    const struct column_study *seen = &columns[roles->measures[0].column].seen;

    /* One that mostly falls may be the memory that is free. */
    roles->measure_count = seen->falls > 10 + 3 * seen->rises ? 0 : kept;
}

int choose_measures(struct layout *layout, struct column_roles *roles)
{
    /* Grafana names its columns for pods and queries, so a word in one of them says little. */
    bool grafana = layout->shape == SHAPE_TABLE && roles->time_column == 0 &&
                   strcasecmp(layout->columns[0].name, "Time") == 0;
    bool has_use = false, has_percent = false;
    enum merit best = MERIT_UNKNOWN;
    char left_out[200] = "";

    for (size_t i = 0; i < layout->column_count; i++) {
        const struct column *column = &layout->columns[i];
        enum merit merit = merit_as_memory(layout, roles, i, true);
        bool is_peak = merit == MERIT_SIDE && column->seen.rises && !column->seen.falls;
        bool is_bytes = merit == MERIT_UNKNOWN && column->seen.highest >= SURELY_BYTES;

        has_use |= !column->heading.names_cache && (merit >= MERIT_MEMORY || is_peak || is_bytes);
        has_percent |= column->heading.role == ROLE_PERCENT;
    }
    for (size_t i = 0; i < layout->column_count; i++)
        best = MAX(best, merit_as_memory(layout, roles, i, has_use));
    for (size_t i = 0; i < layout->column_count; i++) {
        const struct column *column = &layout->columns[i];
        enum merit merit = merit_as_memory(layout, roles, i, has_use);
        bool like_the_rest = merit && merit < MERIT_FREE && grafana &&
                             (best < MERIT_FREE || merit != MERIT_SIDE) &&
                             (column->seen.content == CONTENT_NONE || column->seen.has_sizes ||
                              column->seen.highest >= SURELY_BYTES);

        if (merit == best || like_the_rest)
            roles->measures[roles->measure_count++].column = i;
        else if (merit && best != MERIT_NVIDIA_SMI)
            text_append(left_out, sizeof(left_out), "%s'%.40s'", *left_out ? ", " : "",
                        column->name);
    }
    if (roles->measure_count > 1 && !layout->has_header)
        drop_constants(layout, roles);
    if (roles->measure_count == 0 || (roles->measure_count > 1 && !layout->has_header))
        return reader_fail(
            layout->reader,
            "%s which column is the memory%s; pick one with --column, or use --pattern: %s",
            layout->has_header ? "nothing says" : "no header says",
            has_percent ? ", and a percentage is not a size" : "", list_columns(layout).text);
    if (*left_out)
        reader_note(layout->reader, "left out %s (--column picks a column)", left_out);
    if (best == MERIT_FREE && !layout->columns[roles->measures[0].column].heading.signal)
        reader_note(layout->reader,
                    "free memory also falls as the page cache fills; available memory is safer");
    else if (!*left_out && best == MERIT_UNKNOWN && roles->measure_count > 1)
        reader_note(layout->reader,
                    "no name says which column is memory; took each (--column picks one)");
    return 0;
}

int choose_units(const struct layout *layout, struct column_roles *roles)
{
    const struct reader *reader = layout->reader;
    const struct column *unitless = NULL;

    for (struct measure *measure = roles->measures;
         measure < roles->measures + roles->measure_count; measure++) {
        const struct column *column = &layout->columns[measure->column];

        if (*column->seen.unclear_number)
            return reader_fail(reader,
                               "'%s' in '%s' may have a decimal mark or a thousands separator; "
                               "give the decimal mark with --decimal . or --decimal ,",
                               column->seen.unclear_number, column->name);
        if (column->heading.role == ROLE_PERCENT && !column->seen.has_sizes &&
            reader->options->unit_bytes == 0)
            return reader_fail(reader, "'%s' is a percentage; give the size of 1%% with --unit",
                               column->name);
        measure->unit_bytes = reader->options->unit_bytes > 0 ? reader->options->unit_bytes
                                                              : column->heading.unit_bytes;
        if (measure->unit_bytes > 0 || column->seen.has_sizes)
            continue;
        measure->unit_bytes = 1;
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
                           roles->measure_count > 1 ? ", and pick one with --column" : "");
    if (unitless)
        reader_note(reader, "nothing gives the unit; took bytes, by the size of the numbers "
                            "(--unit sets it)");
    return 0;
}
