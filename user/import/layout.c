#include "import/layout.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "import/datetime.h"
#include "import/number.h"

#define MAX_ROWS 400

struct row {
    size_t line;
    size_t count;
    char **cells;
};

/* The first rows that are not blank, split with one delimiter. */
struct head {
    char *text;
    struct row rows[MAX_ROWS];
    size_t row_count;
    size_t width;      /* The most common number of cells */
    size_t width_rows; /* How many rows have it */
};

static void head_clear(struct head *head)
{
    for (size_t i = 0; i < head->row_count; i++)
        free(head->rows[i].cells);
    free(head->text);
    memset(head, 0, sizeof(*head));
}

static bool head_split(struct head *head, const struct log_source *source, char delimiter)
{
    size_t widths[MAX_COLUMNS + 1] = {0};
    char *cells[MAX_COLUMNS];

    head_clear(head);

    char *rest = head->text = strdup(source->at);

    for (size_t number = 1; rest && head->row_count < MAX_ROWS; number++) {
        char *line = strsep(&rest, "\n");

        if ((!rest && !source->ended) || line_is_blank(line))
            continue;

        size_t count = cells_split(line + (*line == '#'), delimiter, cells);
        struct row *row = &head->rows[head->row_count++];

        count = MIN(count, MAX_COLUMNS);
        *row = (struct row){number, count, calloc(MAX(count, 1), sizeof(char *))};
        if (!row->cells)
            return false;
        memcpy(row->cells, cells, count * sizeof(char *));
        if (++widths[count] >= head->width_rows) {
            head->width = count;
            head->width_rows = widths[count];
        }
    }
    return head->text;
}

/* The first delimiter that splits most rows alike. Commas come late: they may be in numbers. */
static char choose_delimiter(struct head *head, const struct log_source *source)
{
    for (const char *delimiter = "\t;|, "; *delimiter; delimiter++) {
        size_t split_rows = 0;

        if (!head_split(head, source, *delimiter))
            return 0;
        for (size_t i = 0; i < head->row_count; i++)
            split_rows += head->rows[i].count > 1;
        if (head->width > 1 && 2 * split_rows > head->row_count)
            return *delimiter;
    }
    return head_split(head, source, '\t') ? '\t' : 0;
}

static const char *cell_at(const struct row *row, size_t column)
{
    return column < row->count ? row->cells[column] : "";
}

static enum content content_of(const char *cell)
{
    struct datetime datetime;
    double value;
    const char *unit = number_parse(cell, number_decimal_mark(cell) == ',' ? ',' : '.', &value);

    if (cell_is_missing(cell))
        return CONTENT_NONE;
    if (unit && strlen(unit) < 10 && !strpbrk(unit, "0123456789 "))
        return CONTENT_NUMBER;
    return datetime_parse(cell, &datetime) ? CONTENT_DATETIME : CONTENT_TEXT;
}

/* Text must outnumber values by more than a header and a title would. */
static enum content usual_content(const struct head *head, size_t column)
{
    size_t counts[CONTENT_COUNT] = {0};

    for (size_t i = 0; i < head->row_count; i++)
        counts[content_of(cell_at(&head->rows[i], column))]++;

    enum content best =
        counts[CONTENT_DATETIME] > counts[CONTENT_NUMBER] ? CONTENT_DATETIME : CONTENT_NUMBER;

    if (counts[CONTENT_TEXT] > counts[best] + 2)
        return CONTENT_TEXT;
    return counts[best] ? best : CONTENT_NONE;
}

static bool is_data(const struct table_layout *layout, const struct row *row)
{
    size_t values = 0;

    for (size_t i = 0; i < layout->column_count; i++) {
        enum content usual = layout->columns[i].content;
        enum content content = content_of(cell_at(row, i));

        if (usual < CONTENT_NUMBER || content == CONTENT_NONE)
            continue;
        if (content != usual)
            return false;
        values++;
    }
    return values > 0;
}

/* A header has no value, or a name over the first column of values, as in "Time,0,1". */
static bool is_header(const struct table_layout *layout, const struct row *row)
{
    size_t named = 0, valued = 0;

    for (size_t i = 0; i < layout->column_count; i++) {
        enum content content = content_of(cell_at(row, i));

        if (layout->columns[i].content < CONTENT_NUMBER || content == CONTENT_NONE)
            continue;
        if (content != CONTENT_TEXT && !named)
            return false;
        named += content == CONTENT_TEXT;
        valued++;
    }
    return valued > 0 && row->count + 1 >= layout->column_count &&
           (layout->column_count == 1 || row->count > 1);
}

/* The first row of data: a title may look like one, but then no other follows it. */
static size_t find_data(const struct table_layout *layout, const struct head *head)
{
    size_t lone = head->row_count;

    for (size_t i = 0; i < head->row_count; i++) {
        if (!is_data(layout, &head->rows[i]))
            continue;
        if (i + 1 == head->row_count || is_data(layout, &head->rows[i + 1]))
            return lone < i && !is_header(layout, &head->rows[i - 1]) ? lone : i;
        lone = MIN(lone, i);
    }
    return lone;
}

/* A second row of the header, such as "s,MiB" or "-,[kB]". */
static bool is_units_row(const struct row *row)
{
    bool has_unit = false;

    for (size_t i = 0; i < row->count; i++) {
        const char *cell = row->cells[i];

        if (strlen(cell) > strlen("[seconds]") || word_in(cell, "time step seconds"))
            return false;
        has_unit |= cell_is_missing(cell) || strchr("([", *cell) || unit_bytes(cell) > 0;
    }
    return has_unit;
}

static bool is_full(const struct row *row)
{
    for (size_t i = 1; i < row->count; i++)
        if (!*row->cells[i])
            return false;
    return row->count > 1;
}

/* Returns the index of the first row after the header. */
static size_t name_columns(struct table_layout *layout, const struct head *head, size_t data)
{
    size_t after = data;

    /* The first rows of data may be wrong ones. */
    while (after > 0 && !is_header(layout, &head->rows[after - 1]))
        after--;

    const struct row *header = after > 0 ? &head->rows[after - 1] : NULL;
    const struct row *units = NULL;

    if (after > 1 && is_units_row(header) && header[-1].count == header->count &&
        is_full(header - 1))
        units = header--;
    layout->has_header = header;
    for (size_t i = 0; i < layout->column_count; i++) {
        struct column *column = &layout->columns[i];

        column->named = header && *cell_at(header, i);
        if (!column->named) {
            text_format(column->name, sizeof(column->name), "column %zu", i + 1);
            continue;
        }
        text_copy(column->name, sizeof(column->name), cell_at(header, i));
        if (units && !cell_is_missing(cell_at(units, i)))
            text_append(column->name, sizeof(column->name), " %s", cell_at(units, i));
        column->heading = heading_parse(column->name);
    }
    return header ? after : data;
}

/* What the numbers show; failing that, a comma beside semicolons, and otherwise a point. */
static void choose_decimal_mark(struct table_layout *layout, const struct head *head, size_t data)
{
    size_t points = 0, commas = 0;

    for (size_t i = 0; i < layout->column_count; i++) {
        struct column *column = &layout->columns[i];

        for (size_t j = data; column->content == CONTENT_NUMBER && j < head->row_count; j++) {
            const char *cell = cell_at(&head->rows[j], i);
            char mark = number_decimal_mark(cell);

            points += mark == '.';
            commas += mark == ',';
            if (mark == '?' && strchr(cell, layout->delimiter == ';' ? '.' : ','))
                text_copy(column->unclear_number, sizeof(column->unclear_number), cell);
        }
    }
    if (points || commas || layout->decimal_mark)
        for (size_t i = 0; i < layout->column_count; i++)
            layout->columns[i].unclear_number[0] = '\0';
    if (!layout->decimal_mark)
        layout->decimal_mark = commas > points || (!points && layout->delimiter == ';') ? ',' : '.';
}

static void study_column(struct table_layout *layout, const struct head *head, size_t data,
                         size_t index)
{
    struct column *column = &layout->columns[index];
    size_t rises = 0, falls = 0;
    double previous = NAN;

    column->lowest = column->highest = NAN;
    for (size_t i = data; i < head->row_count; i++) {
        const char *cell = cell_at(&head->rows[i], index);
        struct datetime datetime;
        double value;
        const char *unit = number_parse(cell, layout->decimal_mark, &value);

        if (column->content == CONTENT_NONE || content_of(cell) != column->content)
            continue;
        column->repeats |= strcmp(cell, column->example) == 0;
        if (!*column->example)
            text_copy(column->example, sizeof(column->example), cell);
        if (column->content == CONTENT_DATETIME && datetime_parse(cell, &datetime)) {
            column->has_date |= datetime.has_date;
            column->has_time |= datetime.has_time;
        } else if (column->content == CONTENT_NUMBER && unit) {
            column->cells_have_sizes |= unit_bytes(unit) > 0;
            column->cells_have_others |= *unit && unit_bytes(unit) == 0;
            column->lowest = fmin(column->lowest, value);
            column->highest = fmax(column->highest, value);
            rises += value > previous;
            falls += value < previous;
            previous = value;
        }
    }
    column->ordered = MIN(rises, falls) * 10 <= MAX(rises, falls) && rises + falls > 0;
}

static int describe_head(struct reader *reader, const struct head *head,
                         struct table_layout *layout)
{
    for (size_t i = 0; i < layout->column_count; i++)
        layout->columns[i].content = usual_content(head, i);

    size_t data = find_data(layout, head);

    if (data == head->row_count)
        return reader_fail(reader, "found no rows of numbers; it reads CSV, TSV, mprof files, "
                                   "Prometheus's query_range JSON and watch --json");
    if (layout->column_count == MAX_COLUMNS)
        return reader_fail(reader, "%d columns or more; export fewer", MAX_COLUMNS);
    data = name_columns(layout, head, data);
    layout->first_line = head->rows[data].line;
    layout->row_count = head->row_count - data;
    choose_decimal_mark(layout, head, data);
    for (size_t i = 0; i < layout->column_count; i++)
        study_column(layout, head, data, i);
    return 0;
}

int table_layout_find(struct reader *reader, struct table_layout **layout)
{
    struct head head = {0};
    char delimiter = choose_delimiter(&head, reader->source);
    size_t width = head.width;

    /* Some writers leave out the empty cells at a row's end, so the header may be the widest. */
    for (size_t i = 0; i + 1 < head.row_count && content_of(head.rows[i].cells[0]) == CONTENT_TEXT;
         i++)
        if (content_of(head.rows[i + 1].cells[0]) != CONTENT_TEXT)
            width = MAX(width, head.rows[i].count);
    *layout = delimiter ? calloc(1, sizeof(**layout) + width * sizeof(struct column)) : NULL;
    if (*layout) {
        (*layout)->delimiter = delimiter;
        (*layout)->decimal_mark = reader->options->decimal_mark;
        (*layout)->column_count = width;
    }

    int err =
        *layout ? describe_head(reader, &head, *layout) : reader_fail(reader, "out of memory");

    head_clear(&head);
    return err;
}
