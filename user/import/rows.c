/* Reads a log's rows into series: one for each memory column and each process, GPU or the like. */
#include <errno.h>

#include "base/hash_table.h"
#include "base/units.h"
#include "import/layout.h"

#define TURN_SECONDS  0.05 /* nvidia-smi's rows for one round of the GPUs follow within this */
#define KEY_SIZE      256
#define SMALL_PROCESS (8 * MIB) /* Such as the loop's own grep, which is a new one each time */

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
    struct layout layout;
    struct calendar calendar;
    struct subject *subjects;

    double bytes[MAX_COLUMNS], limits[MAX_COLUMNS]; /* For each measure */
    double seconds, previous_seconds;
    size_t round; /* How often a subject has come round again */
    size_t pauses;
    size_t unknown_lines, first_unknown_line, small_rows;
    bool took_turns;
};

static bool wrong_cell(struct rows *rows, const struct column *column, const char *wanted)
{
    return reader_wrong_row(rows->reader, "'%.40s' in '%.40s' is not %s", column->cell,
                            column->name, wanted);
}

static bool read_datetime(struct rows *rows, const struct column *column)
{
    const char *text = column->cell;
    struct datetime time = column->time;
    char joined[128];

    if (rows->layout.date)
        text = text_format(joined, sizeof(joined), "%s %s", rows->layout.date->cell, text);

    bool is_time = *text && (time.has_time || datetime_parse(text, &time));
    int err = is_time ? calendar_seconds(&rows->calendar, &time, &rows->seconds) : -EINVAL;

    if (err == -EDOM)
        return reader_fail(rows->reader,
                           "line %zu: '%.40s' may have its day or its month first; add "
                           "--date-order dmy or mdy",
                           rows->reader->line, text);
    return !err || wrong_cell(rows, column, "a time");
}

static bool read_time(struct rows *rows, const struct column *column)
{
    if (column->seen.content == CONTENT_DATETIME)
        return read_datetime(rows, column);

    const char *unit = number_parse(column->cell, rows->layout.decimal_mark, &rows->seconds);
    double seconds = !unit ? 0 : *unit ? unit_seconds(unit) : rows->layout.unit_seconds;

    rows->seconds *= seconds;
    return seconds > 0 ||
           wrong_cell(rows, column, rows->reader->recording->by_step ? "a step" : "a time");
}

/* NAN for a cell without a value, and below zero for one that is no size. */
static double size_in(const struct layout *layout, const char *cell, double bare_unit_bytes,
                      double *limit_bytes)
{
    struct amount amount = amount_parse(cell, layout->decimal_mark);

    *limit_bytes = amount.limit_bytes;
    if (!amount.unit)
        return cell_is_missing(cell) ? NAN : -1;

    double unit = *amount.unit ? amount.unit_bytes : bare_unit_bytes;

    return unit > 0 || (amount.number == 0 && !*amount.unit) ? amount.number * unit : -1;
}

static bool read_cells(struct rows *rows)
{
    const struct layout *layout = &rows->layout;
    size_t count = layout->shape == SHAPE_TABLE ? layout->table.cell_count : layout->column_count;
    double unused;

    if (count > layout->column_count || layout->measures[0] >= &layout->columns[count])
        return reader_wrong_row(rows->reader, "%zu cell%s instead of %zu", count,
                                count > 1 ? "s" : "", layout->column_count);
    for (size_t i = 0; i < layout->measure_count; i++) {
        const struct column *column = layout->measures[i];
        double unit = column->heading.unit_bytes;

        rows->bytes[i] = size_in(layout, column->cell, unit, &rows->limits[i]);
        if (rows->bytes[i] < 0)
            return wrong_cell(rows, column, "a size");
        if (layout->limit && isnan(rows->limits[i]))
            rows->limits[i] = size_in(layout, layout->limit->cell, unit > 0 ? unit : MIB, &unused);
    }
    return !layout->time || read_time(rows, layout->time);
}

/* "GPU 0", "pid 12", "web-1 rss", or the column's name alone. */
static struct recorded_series *add_series(struct rows *rows, const struct column *measure,
                                          size_t turn)
{
    const struct layout *layout = &rows->layout;
    struct heading heading = measure->heading;
    char name[SERIES_NAME_SIZE] = "";

    for (size_t i = 0; i < layout->key_count; i++) {
        const struct column *key = layout->keys[i];
        bool is_gpu = heading.signal == SIGNAL_DEVICE &&
                      (!key->named || (heading.from_nvidia_smi && !strcasecmp(key->name, "index")));
        const char *title = key->named || layout->shape == SHAPE_TOOL ? key->name : "subject";

        if (!*key->cell)
            continue;
        if (key->seen.content == CONTENT_NUMBER)
            LIST_ADD(name, " ", "%s", is_gpu ? "GPU" : title);
        LIST_ADD(name, " ", "%s", key->cell);
        if (layout->shape == SHAPE_PRINTED && !heading.names_use)
            heading.signal = MAX(heading.signal, key->heading.signal);
    }
    if (!*name && layout->turns && heading.signal == SIGNAL_DEVICE &&
        layout->shape != SHAPE_PRINTED)
        text_format(name, sizeof(name), "GPU %zu", turn);
    if (!*name || layout->measure_count > 1)
        LIST_ADD(name, " ", "%s", measure->name);

    struct recorded_series *series = reader_new_series(rows->reader, name, &heading);

    if (series && layout->command)
        text_copy(series->command, SERIES_COMMAND_SIZE, text_base_name(layout->command->cell));
    return series;
}

/* The subject of the row at hand, which is added if it is new. NULL if the row is to be left. */
static struct subject *find_subject(struct rows *rows, size_t turn)
{
    const struct layout *layout = &rows->layout;
    char key[KEY_SIZE], *end = mempcpy(key, &turn, sizeof(turn));
    struct subject *subject;

    for (size_t i = 0; i < layout->key_count; i++) {
        const char *cell = layout->keys[i]->cell;

        end = mempcpy(end, cell, MIN(strlen(cell) + 1, (size_t)(key + KEY_SIZE - end)));
    }
    HASH_FIND(hh, rows->subjects, key, (unsigned)(end - key), subject);
    if (subject)
        return subject;
    if (layout->command && rows->subjects && rows->bytes[0] < SMALL_PROCESS) {
        rows->small_rows++;
    } else if ((subject =
                    calloc(1, sizeof(*subject) + layout->measure_count * sizeof(struct slot)))) {
        memcpy(subject->key, key, (size_t)(end - key));
        HASH_ADD(hh, rows->subjects, key, (unsigned)(end - key), subject);
        for (size_t i = 0; i < layout->measure_count; i++)
            subject->slots[i].series = add_series(rows, layout->measures[i], turn);
    } else {
        reader_fail(rows->reader, "out of memory");
    }
    return reader_failed(rows->reader) ? NULL : subject;
}

static size_t take_turn(struct rows *rows, struct slot *slot)
{
    rows->pauses += !(fabs(rows->seconds - rows->previous_seconds) < TURN_SECONDS);
    rows->previous_seconds = rows->seconds;

    size_t block = rows->layout.turns == TURNS_BY_PAUSE ? rows->pauses : rows->layout.block;

    if (rows->layout.turns == TURNS_BY_COUNT)
        return slot->rows++ % rows->reader->options->subjects;
    slot->turn = slot->rows++ && slot->block == block ? slot->turn + 1 : 0;
    slot->block = block;
    return slot->turn;
}

/* Tools end every line. A table may not, so there the figure must look like the last's start. */
static bool is_cut(const struct rows *rows, double bytes, double last_bytes)
{
    if (!rows->reader->source.cut_short || !(5 * bytes < last_bytes))
        return false;
    return rows->layout.shape != SHAPE_TABLE ||
           fabs(remainder(log10(last_bytes / bytes), 1)) < 0.05;
}

static void pass_over(struct rows *rows)
{
    if (!rows->unknown_lines++)
        rows->first_unknown_line = rows->reader->line;
}

static void add_row(struct rows *rows)
{
    const struct layout *layout = &rows->layout;
    size_t first = 0, turn; /* A printed line may have only some of the measures */

    while (layout->shape == SHAPE_PRINTED && isnan(rows->bytes[first]))
        if (++first == layout->measure_count)
            return pass_over(rows);

    struct subject *subject = find_subject(rows, 0);

    if (subject && layout->turns && (turn = take_turn(rows, &subject->slots[first]))) {
        rows->took_turns = true;
        subject = find_subject(rows, turn);
    }
    if (!subject)
        return;
    rows->round += subject->slots[first].round == rows->round + 1;
    subject->slots[first].round = rows->round + 1;
    if (!layout->time)
        rows->seconds = (double)rows->round * layout->unit_seconds;
    rows->reader->good_rows++;
    for (size_t i = 0; i < layout->measure_count; i++) {
        struct recorded_series *series = subject->slots[i].series;

        if (rows->limits[i] > 0 && !series->counts_down)
            series->limit_bytes = rows->limits[i];
        if (is_cut(rows, rows->bytes[i], (double)series->last_bytes)) {
            reader_wrong_row(rows->reader, "the file ends in the middle of a figure");
            return;
        }
        reader_add(rows->reader, series, (struct sample){rows->seconds, rows->bytes[i]});
    }
}

static void read_line(struct rows *rows, char *line)
{
    rows->layout.head_line = rows->reader->line = rows->reader->source.line;

    enum line_kind kind = line ? layout_split(&rows->layout, line) : LINE_NOISE;

    if (kind == LINE_UNKNOWN)
        pass_over(rows);
    else if (kind == LINE_ROW && read_cells(rows))
        add_row(rows);
}

static void say_what_was_taken(struct rows *rows)
{
    const struct layout *layout = &rows->layout;
    struct reader *reader = rows->reader;
    bool by_step = reader->recording->by_step;
    char time[96], keys[160] = "", measures[240] = "";

    if (layout->time == &layout->stamp)
        text_copy(time, sizeof(time), layout->stamp.name);
    else if (layout->time)
        text_format(time, sizeof(time), "'%.60s'%s", layout->time->name,
                    by_step ? ", in steps" : "");
    else
        text_format(time, sizeof(time), "%s a sample",
                    by_step ? "one step" : format_duration(layout->unit_seconds).text);
    for (size_t i = 0; i < layout->key_count; i++)
        LIST_ADD(keys, ", ", "'%.32s'", layout->keys[i]->name);
    if (rows->took_turns)
        LIST_ADD(keys, ", ", "by turn");
    for (size_t i = 0; i < MIN(layout->measure_count, 3); i++)
        LIST_ADD(measures, ", ", "%s'%.60s'",
                 heading_counts_down(&layout->measures[i]->heading) ? "the fall of " : "",
                 layout->measures[i]->name);
    if (layout->measure_count > 3)
        LIST_ADD(measures, " ", "and %zu more", layout->measure_count - 3);
    if (!layout->measures[0]->seen.has_sizes) {
        struct quantity unit = format_bytes(layout->measures[0]->heading.unit_bytes);
        bool is_one = text_starts_with(unit.text, "1.0 ") || strcmp(unit.text, "1 B") == 0;

        LIST_ADD(measures, ", ", "in %s", is_one ? strchr(unit.text, ' ') + 1 : unit.text);
    }
    reader_took(reader, "%s; time: %s; subject: %s; memory: %s", layout->format, time,
                *keys ? keys : "one", measures);
    if (rows->took_turns && layout->turns != TURNS_BY_COUNT)
        reader_note(reader, "no column says which GPU or process a row is of, so they are numbered "
                            "by turn; log its index or PID too");
    if (rows->unknown_lines)
        reader_note(reader, "passed over %zu other line%s, from line %zu on", rows->unknown_lines,
                    rows->unknown_lines > 1 ? "s" : "", rows->first_unknown_line);
    if (rows->small_rows)
        reader_note(reader, "passed over %zu rows of processes under %s", rows->small_rows,
                    format_bytes(SMALL_PROCESS).text);
}

void read_rows(struct reader *reader)
{
    struct rows *rows = calloc(1, sizeof(*rows));

    if (!rows) {
        reader_fail(reader, "out of memory");
    } else if (recognise(&rows->layout, reader)) {
        rows->reader = reader;
        rows->calendar.order = reader->options->date_order;
        rows->previous_seconds = NAN;
        for (char *line; (line = source_line(&reader->source));)
            read_line(rows, layout_clean(&rows->layout, line));
        say_what_was_taken(rows);
        if (!reader->options->subjects)
            check_for_turns(&rows->layout);
        HASH_FREE_ALL(rows->subjects, free);
    }
    free(rows);
}
