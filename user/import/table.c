/* CSV, TSV and their kin, row by row: a series for each memory column and each GPU or other key. */
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "import/column_roles.h"
#include "import/datetime.h"
#include "import/number.h"

#define ROW_IS_WRONG 1
#define TURN_SECONDS 0.05 /* nvidia-smi's rows for one round of the GPUs follow within this */
#define KEY_SIZE     128

/* The series of one GPU, process or the like: one for each measure. */
struct group {
    char key[KEY_SIZE];
    struct recorded_series **series;
};

struct table {
    struct reader *reader;
    const struct table_layout *layout;
    struct column_roles roles;
    struct calendar calendar;

    char *cells[MAX_COLUMNS];
    size_t cell_count;
    double bytes[MAX_COLUMNS]; /* For each measure */
    double seconds;
    double previous_seconds;
    unsigned turn;

    struct group groups[RECORDING_MAX_SERIES + 1];
    size_t group_count;
    size_t last_group;
};

static const char *cell_of(const struct table *table, size_t column)
{
    return column < table->cell_count ? table->cells[column] : "";
}

static int wrong_cell(struct table *table, size_t column, const char *wanted)
{
    reader_wrong_row(table->reader, table->reader->source->line, "'%.40s' in '%.40s' is not %s",
                     cell_of(table, column), table->layout->columns[column].name, wanted);
    return ROW_IS_WRONG;
}

static int read_datetime(struct table *table)
{
    const struct column_roles *roles = &table->roles;
    const char *text = cell_of(table, roles->time_column);
    struct datetime datetime;
    char joined[128];

    if (roles->date_column != NO_COLUMN)
        text =
            text_format(joined, sizeof(joined), "%s %s", cell_of(table, roles->date_column), text);
    if (!datetime_parse(text, &datetime))
        return wrong_cell(table, roles->time_column, "a time");

    int err = calendar_seconds(&table->calendar, &datetime, &table->seconds);

    if (err == -EDOM)
        return reader_fail(table->reader,
                           "line %zu: '%.40s' may have its day or its month first; add "
                           "--date-order dmy or mdy",
                           table->reader->source->line, text);
    return err ? wrong_cell(table, roles->time_column, "a time") : 0;
}

static int read_time(struct table *table)
{
    size_t column = table->roles.time_column;

    if (column == NO_COLUMN) {
        table->seconds = (double)table->reader->good_rows * table->roles.unit_seconds;
        return 0;
    }
    if (table->layout->columns[column].content == CONTENT_DATETIME)
        return read_datetime(table);

    const char *unit =
        number_parse(cell_of(table, column), table->layout->decimal_mark, &table->seconds);
    double seconds = !unit ? 0 : *unit ? unit_seconds(unit) : table->roles.unit_seconds;

    table->seconds *= seconds;
    if (seconds > 0)
        return 0;
    return wrong_cell(table, column, table->reader->recording->by_step ? "a step" : "a time");
}

/* NAN for a cell without a value, and below zero for one that is no size. */
static double size_in(const struct table *table, size_t column, double default_unit_bytes)
{
    const char *cell = cell_of(table, column);
    double value;
    const char *unit = number_parse(cell, table->layout->decimal_mark, &value);

    if (!unit)
        return cell_is_missing(cell) ? NAN : -1;

    double bytes = *unit ? unit_bytes(unit) : default_unit_bytes;

    return bytes > 0 || (value == 0 && !*unit) ? value * bytes : -1;
}

/* Logs that were appended to have their header again. */
static bool repeats_header(const struct table *table)
{
    size_t column = table->roles.measures[0].column;

    return strcmp(cell_of(table, column), table->layout->columns[column].name) == 0 &&
           (table->roles.time_column == NO_COLUMN ||
            text_ends_with(cell_of(table, table->roles.time_column),
                           table->layout->columns[table->roles.time_column].name));
}

static int read_cells(struct table *table)
{
    const struct column_roles *roles = &table->roles;
    size_t count = table->cell_count;

    while (count > table->layout->column_count && count <= MAX_COLUMNS && !*table->cells[count - 1])
        count--;
    if (count > table->layout->column_count || (count <= roles->measures[0].column)) {
        reader_wrong_row(table->reader, table->reader->source->line, "%zu cell%s instead of %zu",
                         count, count > 1 ? "s" : "", table->layout->column_count);
        return ROW_IS_WRONG;
    }
    for (size_t i = 0; i < roles->measure_count; i++) {
        table->bytes[i] = size_in(table, roles->measures[i].column, roles->measures[i].unit_bytes);
        if (table->bytes[i] < 0)
            return wrong_cell(table, roles->measures[i].column, "a size");
    }
    return read_time(table);
}

/* The keys' cells, one after another, cheaply: this is done for every row. */
static void make_key(struct table *table, char key[KEY_SIZE])
{
    size_t length = 0;

    if (table->roles.gpus_take_turns) {
        bool same_round = fabs(table->seconds - table->previous_seconds) < TURN_SECONDS;

        table->turn = same_round ? table->turn + 1 : 0;
        table->previous_seconds = table->seconds;
        text_format(key, KEY_SIZE, "%u", table->turn);
        return;
    }
    for (size_t i = 0; i < table->roles.key_count; i++) {
        const char *cell = cell_of(table, table->roles.keys[i]);

        if (i && length + 1 < KEY_SIZE)
            key[length++] = '\n';
        while (*cell && length + 1 < KEY_SIZE)
            key[length++] = *cell++;
    }
    key[length] = '\0';
}

/* "GPU 0", "pid 12", "web-1 rss", or the column's name alone. */
static void make_name(const struct table *table, const struct column *measured, char *name)
{
    const struct column_roles *roles = &table->roles;

    name[0] = '\0';
    if (roles->gpus_take_turns)
        text_format(name, SERIES_NAME_SIZE, "GPU %u", table->turn);
    for (size_t i = 0; i < roles->key_count; i++) {
        const struct column *key = &table->layout->columns[roles->keys[i]];

        if (key->content == CONTENT_NUMBER)
            text_append(name, SERIES_NAME_SIZE, "%s%s", *name ? " " : "",
                        measured->heading.from_nvidia_smi && strcasecmp(key->name, "index") == 0
                            ? "GPU"
                            : key->name);
        text_append(name, SERIES_NAME_SIZE, "%s%s", *name ? " " : "",
                    cell_of(table, roles->keys[i]));
    }
    if (!*name || roles->measure_count > 1)
        text_append(name, SERIES_NAME_SIZE, "%s%s", *name ? " " : "", measured->name);
}

static int add_group(struct table *table, const char *key)
{
    struct group *group = &table->groups[table->group_count++];
    int err = 0;

    text_copy(group->key, sizeof(group->key), key);
    group->series = calloc(table->roles.measure_count, sizeof(struct recorded_series *));
    if (!group->series)
        return reader_fail(table->reader, "out of memory");
    for (size_t i = 0; !err && i < table->roles.measure_count; i++) {
        const struct column *column = &table->layout->columns[table->roles.measures[i].column];
        double limit = size_in(table, table->roles.limit_column, MIB);
        char name[SERIES_NAME_SIZE];

        make_name(table, column, name);
        err = reader_new_series(table->reader, name, column->heading.signal, &group->series[i]);
        if (!err && limit > 0)
            group->series[i]->limit_bytes = limit;
    }
    return err;
}

/* Sets `last_group`. The search starts there, since rows stay with one key or take turns. */
static int find_group(struct table *table)
{
    char key[KEY_SIZE];

    make_key(table, key);
    for (size_t tried = 0; tried < table->group_count; tried++) {
        if (strcmp(table->groups[table->last_group].key, key) == 0)
            return 0;
        table->last_group = (table->last_group + 1) % table->group_count;
    }
    table->last_group = table->group_count;
    return add_group(table, key);
}

static int read_row(struct table *table, char *line)
{
    struct reader *reader = table->reader;

    if (reader->source->line < table->layout->first_line || *line == '#' || line_is_blank(line))
        return 0;
    table->cell_count = cells_split(line, table->layout->delimiter, table->cells);
    if (repeats_header(table))
        return 0;

    int err = read_cells(table);

    if (err)
        return err == ROW_IS_WRONG ? 0 : err;
    reader->good_rows++;
    err = find_group(table);
    for (size_t i = 0; !err && i < table->roles.measure_count; i++)
        if (!isnan(table->bytes[i]))
            err =
                reader_add(reader, reader->source->line, table->groups[table->last_group].series[i],
                           (struct sample){table->seconds, table->bytes[i]});
    return err;
}

static int read_rows(struct reader *reader, const struct table_layout *layout)
{
    struct table *table = calloc(1, sizeof(*table));

    if (!table)
        return reader_fail(reader, "out of memory");
    table->reader = reader;
    table->layout = layout;
    table->calendar.order = reader->options->date_order;
    table->previous_seconds = NAN;

    int err = column_roles_choose(reader, layout, &table->roles);

    for (char *line; !err && (line = source_line(reader->source));)
        err = read_row(table, line);
    if (!err && table->roles.gpus_take_turns && table->group_count > 1)
        reader_note(reader, "no column says which GPU a row is of, so they are numbered by turn; "
                            "add index to --query-gpu");
    for (size_t i = 0; i < table->group_count; i++)
        free(table->groups[i].series);
    free(table);
    return err;
}

int read_table(struct reader *reader)
{
    struct table_layout *layout = NULL;
    int err = table_layout_find(reader, &layout);

    if (!err)
        err = read_rows(reader, layout);
    free(layout);
    return err;
}
