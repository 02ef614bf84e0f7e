/* Reads a log's rows into series: one for each memory column and each process, GPU or the like. */
#include <errno.h>
#include <math.h>
#include <string.h>
#include <strings.h>

#include "base/hash_table.h"
#include "base/text.h"
#include "base/units.h"
#include "import/column_roles.h"
#include "import/number.h"

#define ROW_IS_SKIPPED 1
#define TURN_SECONDS   0.05 /* nvidia-smi's rows for one round of the GPUs follow within this */
#define KEY_SIZE       256
#define SMALL_PROCESS  (8 * MIB) /* Such as the loop's own grep, which is a new one each time */

struct subject {
    char key[KEY_SIZE];
    UT_hash_handle hh;
    struct slot {
        struct recorded_series *series;
        size_t round, block; /* Of its last row */
        size_t rows, turn;   /* Of all that take turns under its key */
    } slots[];               /* For each measure */
};

struct rows {
    struct reader *reader;
    struct layout *layout;
    struct column_roles roles;
    struct calendar calendar;
    struct subject *subjects;

    double bytes[MAX_COLUMNS], limits[MAX_COLUMNS]; /* For each measure */
    double seconds, previous_seconds;
    size_t round; /* How often a subject has come round again */
    size_t pauses;
    size_t unknown_lines, first_unknown_line, small_rows;
    bool took_turns;
};

static int wrong_cell(struct rows *rows, size_t column, const char *wanted)
{
    reader_wrong_row(rows->reader, "'%.40s' in '%.40s' is not %s",
                     layout_cell(rows->layout, column), rows->layout->columns[column].name, wanted);
    return ROW_IS_SKIPPED;
}

static int read_datetime(struct rows *rows, const char *text)
{
    const struct layout *layout = rows->layout;
    struct datetime time =
        rows->roles.time_column == STAMP_COLUMN ? layout->stamp_time : layout->printed_time;
    bool is_parsed = rows->roles.time_column == STAMP_COLUMN || layout->shape == SHAPE_PRINTED;
    char joined[128];

    if (rows->roles.date_column != NO_COLUMN)
        text = text_format(joined, sizeof(joined), "%s %s",
                           layout_cell(layout, rows->roles.date_column), text);
    if (is_parsed ? !*text : !datetime_parse(text, &time))
        return wrong_cell(rows, rows->roles.time_column, "a time");

    int err = calendar_seconds(&rows->calendar, &time, &rows->seconds);

    if (err == -EDOM)
        return reader_fail(rows->reader,
                           "line %zu: '%.40s' may have its day or its month first; add "
                           "--date-order dmy or mdy",
                           rows->reader->line, text);
    return err ? wrong_cell(rows, rows->roles.time_column, "a time") : 0;
}

static int read_time(struct rows *rows)
{
    size_t column = rows->roles.time_column;
    const char *cell = layout_cell(rows->layout, column);

    if (column == NO_COLUMN)
        return 0;
    if (column == STAMP_COLUMN || rows->layout->columns[column].seen.content == CONTENT_DATETIME)
        return read_datetime(rows, cell);

    const char *unit = number_parse(cell, rows->layout->decimal_mark, &rows->seconds);
    double seconds = !unit ? 0 : *unit ? unit_seconds(unit) : rows->roles.unit_seconds;

    rows->seconds *= seconds;
    if (seconds > 0)
        return 0;
    return wrong_cell(rows, column, rows->reader->recording->by_step ? "a step" : "a time");
}

/* NAN for a cell without a value, and below zero for one that is no size. */
static double size_in(const struct layout *layout, size_t column, double default_unit_bytes,
                      double *limit)
{
    const char *cell = layout_cell(layout, column);
    double value;
    const char *unit = number_parse(cell, layout->decimal_mark, &value);

    if (!unit)
        return cell_is_missing(cell) ? NAN : -1;

    double bytes =
        *unit ? unit_bytes_and_limit(unit, layout->decimal_mark, limit) : default_unit_bytes;

    return bytes > 0 || (value == 0 && !*unit) ? value * bytes : -1;
}

static int read_cells(struct rows *rows)
{
    const struct layout *layout = rows->layout;
    size_t count = layout->cell_count;
    double unused;

    while (count > layout->column_count && count <= MAX_COLUMNS && !*layout->cells[count - 1])
        count--;
    if (count > layout->column_count || count <= rows->roles.measures[0].column) {
        reader_wrong_row(rows->reader, "%zu cell%s instead of %zu", count, count > 1 ? "s" : "",
                         layout->column_count);
        return ROW_IS_SKIPPED;
    }
    for (size_t i = 0; i < rows->roles.measure_count; i++) {
        const struct measure *measure = &rows->roles.measures[i];
        double limit_unit = measure->unit_bytes > 0 ? measure->unit_bytes : MIB;

        rows->limits[i] = size_in(layout, layout->limit_column, limit_unit, &unused);
        rows->bytes[i] = size_in(layout, measure->column, measure->unit_bytes, &rows->limits[i]);
        if (rows->bytes[i] < 0)
            return wrong_cell(rows, measure->column, "a size");
    }
    return read_time(rows);
}

/* "GPU 0", "pid 12", "web-1 rss", or the column's name alone. */
static int add_series(struct rows *rows, size_t measure, size_t turn,
                      struct recorded_series **series)
{
    const struct layout *layout = rows->layout;
    const struct column_roles *roles = &rows->roles;
    const struct column *measured = &layout->columns[roles->measures[measure].column];
    struct heading heading = measured->heading;
    char name[SERIES_NAME_SIZE] = "";

    for (size_t i = 0; i < roles->key_count; i++) {
        const struct column *key = &layout->columns[roles->keys[i]];
        const char *cell = layout_cell(layout, roles->keys[i]);
        bool is_gpu = heading.signal == SIGNAL_DEVICE &&
                      (!key->named || (heading.from_nvidia_smi && !strcasecmp(key->name, "index")));
        const char *title = key->named || layout->shape == SHAPE_TOOL ? key->name : "subject";

        if (key->seen.content == CONTENT_NUMBER && *cell)
            text_append(name, sizeof(name), "%s%s", *name ? " " : "", is_gpu ? "GPU" : title);
        text_append(name, sizeof(name), "%s%s", *name && *cell ? " " : "", cell);
        if (layout->shape == SHAPE_PRINTED && *cell && !heading.names_use)
            heading.signal = MAX(heading.signal, key->heading.signal);
    }
    if (!*name && roles->turns && heading.signal == SIGNAL_DEVICE && layout->shape != SHAPE_PRINTED)
        text_format(name, sizeof(name), "GPU %zu", turn);
    if (!*name || roles->measure_count > 1)
        text_append(name, sizeof(name), "%s%s", *name ? " " : "", measured->name);

    int err = reader_new_series(rows->reader, name, &heading, series);

    if (!err)
        text_copy((*series)->command, sizeof((*series)->command),
                  text_base_name(layout_cell(layout, layout->command_column)));
    return err;
}

/* The subject of the row at hand, which is added if it is new. */
static int find_subject(struct rows *rows, size_t turn, struct subject **subject)
{
    char key[KEY_SIZE], *end = mempcpy(key, &turn, sizeof(turn));
    int err = 0;

    for (size_t i = 0; i < rows->roles.key_count; i++) {
        const char *cell = layout_cell(rows->layout, rows->roles.keys[i]);

        end = mempcpy(end, cell, MIN(strlen(cell) + 1, (size_t)(key + KEY_SIZE - end)));
    }

    unsigned length = (unsigned)(end - key);

    HASH_FIND(hh, rows->subjects, key, length, *subject);
    if (*subject)
        return 0;
    if (rows->layout->command_column != NO_COLUMN && rows->subjects &&
        rows->bytes[0] < SMALL_PROCESS) {
        rows->small_rows++;
        return ROW_IS_SKIPPED;
    }
    *subject = calloc(1, sizeof(**subject) + rows->roles.measure_count * sizeof(struct slot));
    if (!*subject)
        return reader_fail(rows->reader, "out of memory");
    memcpy((*subject)->key, key, length);
    HASH_ADD(hh, rows->subjects, key, length, *subject);
    for (size_t i = 0; !err && i < rows->roles.measure_count; i++)
        err = add_series(rows, i, turn, &(*subject)->slots[i].series);
    return err;
}

static size_t take_turn(struct rows *rows, struct slot *slot)
{
    rows->pauses += !(fabs(rows->seconds - rows->previous_seconds) < TURN_SECONDS);
    rows->previous_seconds = rows->seconds;

    size_t block = rows->roles.turns == TURNS_BY_PAUSE ? rows->pauses : rows->layout->block;

    if (rows->roles.turns == TURNS_BY_COUNT)
        return slot->rows++ % rows->reader->options->subjects;
    slot->turn = slot->rows++ && slot->block == block ? slot->turn + 1 : 0;
    slot->block = block;
    return slot->turn;
}

static int pass_over(struct rows *rows)
{
    if (!rows->unknown_lines++)
        rows->first_unknown_line = rows->reader->line;
    return 0;
}

/* Tools end every line. A table may not, so there the figure must look like the last one's start.
 */
static bool is_cut(const struct rows *rows, double bytes, double last_bytes)
{
    if (!rows->reader->source->cut_short || !(5 * bytes < last_bytes))
        return false;
    return rows->layout->shape != SHAPE_TABLE ||
           fabs(remainder(log10(last_bytes / bytes), 1)) < 0.05;
}

static int add_row(struct rows *rows)
{
    const struct column_roles *roles = &rows->roles;
    struct subject *subject;
    size_t first = 0, turn; /* A printed line may have only some of the measures */

    while (rows->layout->shape == SHAPE_PRINTED && first + 1 < roles->measure_count &&
           isnan(rows->bytes[first]))
        first++;
    if (rows->layout->shape == SHAPE_PRINTED && isnan(rows->bytes[first]))
        return pass_over(rows);

    int err = find_subject(rows, 0, &subject);

    if (!err && roles->turns && (turn = take_turn(rows, &subject->slots[first]))) {
        rows->took_turns = true;
        err = find_subject(rows, turn, &subject);
    }
    if (err)
        return err;
    rows->round += subject->slots[first].round == rows->round + 1;
    subject->slots[first].round = rows->round + 1;
    if (roles->time_column == NO_COLUMN)
        rows->seconds = (double)rows->round * roles->unit_seconds;
    rows->reader->good_rows++;
    for (size_t i = 0; !err && i < roles->measure_count; i++) {
        struct recorded_series *series = subject->slots[i].series;

        if (rows->limits[i] > 0 && !series->counts_down)
            series->limit_bytes = rows->limits[i];
        if (is_cut(rows, rows->bytes[i], (double)series->last_bytes))
            return reader_wrong_row(rows->reader, "the file ends in the middle of a figure");
        if (!isnan(rows->bytes[i]))
            err = reader_add(rows->reader, series, rows->seconds, rows->bytes[i]);
    }
    return err;
}

static int read_line(struct rows *rows, char *line)
{
    rows->layout->head_line = rows->reader->line = rows->reader->source->line;

    enum line_kind kind = line_is_blank(line) ? LINE_NOISE : layout_split(rows->layout, line);

    if (kind != LINE_ROW)
        return kind == LINE_UNKNOWN ? pass_over(rows) : 0;

    int err = read_cells(rows) ?: add_row(rows);

    return MIN(err, 0);
}

static void say_what_was_taken(struct rows *rows)
{
    const struct column_roles *roles = &rows->roles;
    const struct column *columns = rows->layout->columns;
    struct reader *reader = rows->reader;
    char time[96], keys[160] = "", measures[240] = "";

    if (roles->time_column == STAMP_COLUMN)
        text_copy(time, sizeof(time), columns[STAMP_COLUMN].name);
    else if (roles->time_column != NO_COLUMN)
        text_format(time, sizeof(time), "'%.60s'%s", columns[roles->time_column].name,
                    reader->recording->by_step ? ", in steps" : "");
    else
        text_format(time, sizeof(time), "%s a sample",
                    reader->recording->by_step ? "one step"
                                               : format_duration(roles->unit_seconds).text);
    for (size_t i = 0; i < roles->key_count; i++)
        text_append(keys, sizeof(keys), "%s'%.32s'", i ? ", " : "", columns[roles->keys[i]].name);
    for (size_t i = 0; i < MIN(roles->measure_count, 3); i++) {
        const struct column *column = &columns[roles->measures[i].column];
        bool falls = heading_counts_down(&column->heading);

        text_append(measures, sizeof(measures), "%s%s'%.60s'", i ? ", " : "",
                    falls ? "the fall of " : "", column->name);
    }
    if (roles->measure_count > 3)
        text_append(measures, sizeof(measures), " and %zu more", roles->measure_count - 3);
    if (!columns[roles->measures[0].column].seen.has_sizes) {
        struct quantity unit = format_bytes(roles->measures[0].unit_bytes);
        bool is_one = text_starts_with(unit.text, "1.0 ") || strcmp(unit.text, "1 B") == 0;

        text_append(measures, sizeof(measures), ", in %s",
                    is_one ? strchr(unit.text, ' ') + 1 : unit.text);
    }
    if (rows->took_turns)
        text_append(keys, sizeof(keys), "%sby turn", *keys ? ", " : "");
    reader_took(reader, "%s; time: %s; subject: %s; memory: %s", rows->layout->format, time,
                *keys ? keys : "one", measures);
    if (rows->took_turns && roles->turns != TURNS_BY_COUNT)
        reader_note(reader, "no column says which GPU or process a row is of, so they are numbered "
                            "by turn; log its index or PID too");
    if (rows->unknown_lines)
        reader_note(reader, "passed over %zu other line%s, from line %zu on", rows->unknown_lines,
                    rows->unknown_lines > 1 ? "s" : "", rows->first_unknown_line);
    if (rows->small_rows)
        reader_note(reader, "passed over %zu rows of processes under %s", rows->small_rows,
                    format_bytes(SMALL_PROCESS).text);
}

int read_rows(struct reader *reader)
{
    struct rows *rows = calloc(1, sizeof(*rows));
    struct layout *layout = calloc(1, sizeof(*layout));

    if (!rows || !layout) {
        free(rows);
        free(layout);
        return reader_fail(reader, "out of memory");
    }
    rows->reader = layout->reader = reader;
    rows->layout = layout;
    rows->calendar.order = reader->options->date_order;
    rows->previous_seconds = NAN;

    int err = recognise(layout) ?: column_roles_choose(layout, &rows->roles);

    layout->skips_stamps = !layout->has_stamp_lines;
    layout_rewind(layout);
    for (char *line; !err && (line = source_line(reader->source));)
        err = read_line(rows, layout_clean(layout, line));

    /* Where each row has a time or a step of its own, a series that jumps about is believed. */
    bool unsure = rows->roles.time_column == NO_COLUMN ||
                  (layout->shape == SHAPE_PRINTED && !reader->recording->by_step);

    if (!err)
        say_what_was_taken(rows);
    if (!err && !reader->options->subjects)
        err = check_for_turns(reader, unsure);
    HASH_FREE_ALL(rows->subjects, free);
    free(layout->state);
    free(layout);
    free(rows);
    return err;
}
