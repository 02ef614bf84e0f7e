/* Recognises a plain table, CSV or its kin: its delimiter, its header and its first row of data. */
#include "import/layout.h"

#define SPLIT_ROWS 400 /* That settle the delimiter */

/* A time of several words stands in as many cells, so that columns are numbered as awk does. */
static void split_cells(struct layout *layout, char *line)
{
    struct datetime datetime;
    const char *end = layout->delimiter == ' ' ? datetime_read(line, &datetime) : NULL;
    char *cells[MAX_COLUMNS], *time = layout->columns[0].text;

    end = end && datetime.has_time ? end + strspn(end, "]:") : NULL;
    if (end && *end == ' ')
        text_copy_part(time, sizeof(layout->columns[0].text), line, end - (end[-1] == ':'));
    else
        end = line;
    for (char *at = line; at < end; at++)
        *at = *at == ' ' ? ' ' : '0';

    size_t count = cells_split(line, layout->delimiter, cells);

    for (size_t i = 0; i < MIN(count, MAX_COLUMNS) && cells[i] < end; i++) {
        cells[i] = time;
        layout->table.time_words = i + 1;
    }
    for (size_t i = 0; i < layout->column_count; i++)
        layout->columns[i].cell = i < count ? cells[i] : "";
    /* Empty cells after the last column do no harm. */
    while (layout->table.first_line && count > layout->column_count && count <= MAX_COLUMNS &&
           !*cells[count - 1])
        count--;
    layout->table.cell_count = count;
}

static bool repeats_header(const struct layout *layout, const char *line)
{
    return layout_is_header(layout, line) || strcmp(line, layout->above_header) == 0;
}

static bool has_numbers(const struct layout *layout)
{
    return FIND_COLUMN(column, layout, content_of(column->cell) == CONTENT_NUMBER);
}

static enum line_kind split_row(struct layout *layout, char *line)
{
    if (repeats_header(layout, line)) {
        layout->block_ended = true;
        return LINE_NOISE;
    }
    /* Until the header is known, a line without digits may be it. */
    if (*line == '#' || (!layout->table.first_line && !strpbrk(line, DIGITS)))
        return LINE_NOISE;
    split_cells(layout, line);
    if (layout->head_line >= layout->table.first_line)
        return LINE_ROW;
    /* Only words above a header are surely a title. Anything else may be a row that is damaged. */
    return layout->has_header && !has_numbers(layout) ? LINE_NOISE : LINE_UNKNOWN;
}

/* Sets the most common number of cells, and says whether the delimiter splits most rows. */
static bool try_delimiter(struct layout *layout, char delimiter)
{
    size_t widths[MAX_COLUMNS + 1] = {0};

    layout->delimiter = delimiter;
    layout->column_count = 0;
    layout_rewind(layout);
    for (char *line; layout->row_count < SPLIT_ROWS && (line = layout_head_line(layout));) {
        if (layout_split(layout, line) != LINE_ROW)
            continue;

        size_t count = MIN(layout->table.cell_count, MAX_COLUMNS);

        if (++widths[count] >= widths[layout->column_count])
            layout->column_count = count;
    }
    return layout->column_count > 1 && 2 * widths[1] < layout->row_count;
}

/* The cell is filled, in a column of numbers or times. */
static bool is_value(const struct column *column)
{
    return column->seen.content >= CONTENT_NUMBER && !cell_is_missing(column->cell);
}

static bool is_data(const struct layout *layout)
{
    return FIND_COLUMN(one, layout, is_value(one)) &&
           !FIND_COLUMN(one, layout, is_value(one) && content_of(one->cell) != one->seen.content);
}

/* It fills only its first cell, where the rows fill more. */
static bool is_title(const struct layout *layout)
{
    return !FIND_COLUMN(column, layout, column > layout->columns && *column->cell) &&
           FIND_COLUMN(column, layout, column > layout->columns && column->seen.content);
}

/* A header has a name over the first column of values, as in "Time,0,1". */
static bool is_header(const struct layout *layout, size_t time_words)
{
    const struct column *first = FIND_COLUMN(one, layout, is_value(one));

    if (layout->table.cell_count + MAX(time_words, 1) < layout->column_count || is_title(layout) ||
        !first || content_of(first->cell) != CONTENT_TEXT)
        return false;
    /* If the only name has digits, as in "1o:00,12" or "99o", it is a damaged value. */
    return FIND_COLUMN(one, layout,
                       one != first && is_value(one) && content_of(one->cell) == CONTENT_TEXT) ||
           !(has_numbers(layout) ? strpbrk(first->cell, DIGITS) != NULL
                                 : text_is_digit(*first->cell));
}

/*
 * The last header before the data. A title may look like data, but then no row follows it, and
 * no full row of names stands above it.
 */
static void find_header(struct layout *layout)
{
    char *kept = layout->kept[0], *previous = layout->kept[1];
    size_t data_rows = 0, time_words = layout->table.time_words;
    bool is_plain = false;

    *previous = '\0';
    layout_rewind(layout);
    for (char *line; data_rows < (is_plain ? 1 : 2) && (line = layout_head_line(layout));) {
        if (data_rows && repeats_header(layout, line))
            break;
        if (layout_read_stamp(layout, line) || strcmp(line, layout->header) == 0)
            continue;
        text_copy(kept, SOURCE_LINE_BYTES, line);
        split_cells(layout, line + (*line == '#'));
        if (*kept != '#' && is_data(layout)) {
            data_rows++;
            layout->table.first_line = layout->table.first_line ?: layout->head_line;
        } else if (is_header(layout, time_words) && !(is_plain && has_numbers(layout))) {
            /* After a header of words alone, one with numbers is a row with a wrong cell. */
            is_plain = layout->table.cell_count > 1 && !has_numbers(layout) &&
                       *layout->columns[layout->column_count - 1].cell;
            text_copy(layout->header, SOURCE_LINE_BYTES, kept);
            text_copy(layout->above_header, SOURCE_LINE_BYTES, data_rows ? "" : previous);
            layout->table.first_line = layout->head_line + 1;
            data_rows = 0;
        }
        text_copy(previous, SOURCE_LINE_BYTES, kept);
    }
    layout->has_header = *layout->header;
    layout->table.first_line = data_rows ? layout->table.first_line : 0;
    layout->table.time_words = time_words;
}

/* A second row of the header, such as "s,MiB" or "-,[kB]", has a full row above it. */
static bool is_units_row(char *const *cells, char *const *above, size_t count)
{
    bool has_unit = false;

    for (size_t i = 0; i < count; i++) {
        if (strlen(cells[i]) > strlen("[seconds]") || word_in(cells[i], "time step seconds") ||
            (i && !*above[i]))
            return false;
        has_unit |=
            cell_is_missing(cells[i]) || strchr("([", *cells[i]) || unit_bytes(cells[i]) > 0;
    }
    return has_unit && count > 1;
}

static size_t split_copy(const struct layout *layout, char *copy, const char *line, char **cells)
{
    size_t count = cells_split(text_copy(copy, SOURCE_LINE_BYTES, line + (*line == '#')),
                               layout->delimiter, cells);

    return *line ? MIN(count, MAX_COLUMNS) : 0;
}

static void name_columns(struct layout *layout)
{
    char *cells[MAX_COLUMNS], *above[MAX_COLUMNS];
    size_t count = split_copy(layout, layout->kept[0], layout->header, cells);
    bool has_units = split_copy(layout, layout->kept[1], layout->above_header, above) == count &&
                     is_units_row(cells, above, count);
    /* One name may stand over all the words of the time. */
    size_t shift =
        layout->table.time_words > 1 ? layout->column_count - MIN(count, layout->column_count) : 0;
    /* Some writers leave out the empty cells at a row's end, so the header may be the widest. */
    size_t width = MAX(layout->column_count, count);

    layout->column_count = 0;
    for (size_t i = 0; i < width; i++) {
        size_t cell = i - MIN(i, shift);
        char name[SERIES_NAME_SIZE] = "";

        if (cell < count)
            text_copy(name, sizeof(name), has_units ? above[cell] : cells[cell]);
        if (*name && has_units && !cell_is_missing(cells[cell]))
            LIST_ADD(name, " ", "%s", cells[cell]);
        layout->columns[i].named = *name;
        layout_add_column(layout, name, heading_parse(name));
        if (!*name)
            text_format(layout->columns[i].name, sizeof(name), "column %zu", i + 1);
    }
}

size_t recognise_table(struct layout *layout)
{
    /* Commas come late, since they may be in numbers. The last stands for a single column. */
    const char *delimiter = "\t;|, \t";

    layout_begin(layout, SHAPE_TABLE, "a table", split_row);
    while (!try_delimiter(layout, *delimiter) && delimiter[1])
        delimiter++;
    layout_study(layout, STUDIED_ROWS);
    find_header(layout);
    if (!layout->table.first_line)
        return 0;
    name_columns(layout);
    if (layout->column_count == MAX_COLUMNS)
        return reader_fail(layout->reader, "%d columns or more; export fewer", MAX_COLUMNS);
    layout_study(layout, STUDIED_ROWS);
    return layout->row_count;
}
