#include "import/layout.h"

#include <ctype.h>

/* It has only blanks, delimiters and a ruler's dashes. */
static bool is_blank(const char *line)
{
    return !text_is_digit(*line) && !line[strspn(line, " \t,;|\"-=+:\x1a")];
}

char *layout_clean(const struct layout *layout, char *line)
{
    line += text_bom_length(line);

    char *out = line + strcspn(line, "\033\xc2");

    for (const char *at = out; *at; at++) {
        /* Pasted text may have no-break spaces. In a table they may group thousands. */
        if (text_starts_with(at, "\u00a0") &&
            (layout->shape != SHAPE_TABLE || digits_at(at + 2) != 3)) {
            *out++ = ' ';
            at++;
        } else if (*at != '\033' || at[1] != '[') {
            *out++ = *at;
        } else if (!*(at += 2 + strspn(at + 2, DIGITS ";?"))) {
            break;
        }
    }
    while (out > line && out[-1] == ' ')
        out--;
    *out = '\0';
    return is_blank(line) ? NULL : line;
}

void layout_rewind(struct layout *layout)
{
    layout->head = layout->reader->source.at;
    layout->head_line = layout->row_count = layout->block = 0;
    *layout->stamp.text = *layout->printed.step = '\0';
    FOR_EACH_COLUMN(column, layout)
        *column->text = '\0';
}

char *layout_head_line(struct layout *layout)
{
    while (*layout->head) {
        const char *start = layout->head, *end = strchrnul(start, '\n');

        layout->head = end + (*end == '\n');
        layout->head_line++;
        text_copy_part(layout->line, SOURCE_LINE_BYTES, start, end);

        char *line = layout_clean(layout, layout->line);

        if (line && (*end || layout->reader->source.ended))
            return line;
    }
    return NULL;
}

static bool is_epoch_line(const char *line)
{
    return digits_at(line) == 10 && !line[strspn(line, DIGITS ".")] && strcmp(line, "14") > 0 &&
           strcmp(line, "22") < 0;
}

void layout_init(struct layout *layout, struct reader *reader)
{
    size_t alone = 0, together = 0;
    bool after_epoch = false;

    layout->reader = reader;
    /* A column of bytes may look like epoch seconds, but then they follow one another. */
    layout_rewind(layout);
    for (char *line; layout->head_line < STUDIED_ROWS && (line = layout_head_line(layout));) {
        *(after_epoch ? &together : &alone) += is_epoch_line(line);
        after_epoch = is_epoch_line(line);
    }
    layout->epoch_stamps = alone > 2 + 4 * together;
}

void layout_begin(struct layout *layout, enum shape shape, const char *format,
                  enum line_kind (*split)(struct layout *layout, char *line))
{
    memset(layout, 0, offsetof(struct layout, reader));
    *layout->header = *layout->above_header = '\0';
    layout->shape = shape;
    layout->format = format;
    layout->split = split;
    layout->stamp = (struct column){layout->stamp.text, .name = "the date or time before each row"};
}

struct column *layout_add_column(struct layout *layout, const char *name, struct heading heading)
{
    struct column *column = &layout->columns[layout->column_count++];

    column->cell = column->text;
    column->heading = heading;
    text_copy(column->name, sizeof(column->name), name);
    return column;
}

struct column *layout_column(struct layout *layout, const char *name)
{
    return FIND_COLUMN(column, layout, *column->name == *name && strcmp(column->name, name) == 0);
}

struct column_list layout_list_columns(const struct layout *layout)
{
    struct column_list list = {""};
    size_t number = layout->skipped_words;

    FOR_EACH_COLUMN(column, layout)
        if (layout->shape == SHAPE_PRINTED && column->seen.content)
            LIST_ADD(list.text, ", ", "'%.40s'", column->name);
        else if (layout->shape == SHAPE_TABLE || (layout->shape == SHAPE_TOOL && column->named))
            LIST_ADD(list.text, ", ", "%zu '%.40s'", ++number,
                     column->named ? column->name : column->seen.first);
    return list;
}

bool layout_is_header(const struct layout *layout, const char *line)
{
    for (const char *words = layout->header; *words; words++) {
        while (*line == ' ')
            line++;
        if (*words != ' ' && *line++ != *words)
            return false;
    }
    return *layout->header;
}

void layout_set_stamp(struct layout *layout, const char *start, const char *end,
                      const struct datetime *time)
{
    char text[sizeof(layout->stamp.text)];

    layout->block_ended |=
        strcmp(text_copy_part(text, sizeof(text), start, end), layout->stamp.text) != 0;
    memcpy(layout->stamp.text, text, sizeof(text));
    layout->stamp.time =
        time ? *time : (struct datetime){true, true, false, 1970, 1, 1, strtod(text, NULL)};
}

static size_t count_of(int (*is_wanted)(int), const char *text, const char *end)
{
    size_t count = 0;

    for (; text < end; text++)
        count += is_wanted((unsigned char)*text) != 0;
    return count;
}

/* With at most a word or two before the time, and a ruler around it. */
static bool is_time_alone(char *line, struct datetime *time, char **start, char **end)
{
    const char *line_end = line + strlen(line);

    if (line_end - line > 72 || !(*start = datetime_find(line, time, end)))
        return false;

    size_t digits = count_of(isdigit, line, *start) + count_of(isdigit, *end, line_end);
    const char *comma = strrchr(*start, ',');

    /* "10:00:00,1234" is a row, and so is a time with any other cell after it. */
    if ((comma && text_is_digit(comma[1]) && !strpbrk(comma, "+-")) ||
        (strchr(",;\t", **end) && !is_blank(*end)))
        return false;
    /* Of `date` in another language, such as "Mi 30. Dez 00:58:40 CET 2026", with its year and
     * zone, the time will do. */
    if (digits >= 5 && digits <= 8 && !time->has_date && *start > line + 6 && strlen(*end) < 11)
        return strstr(line, "20") && !strpbrk(line, "=\t") && strpbrk(*start, "CKT+-");
    return !digits && !count_of(isalpha, *end, line_end) && count_of(isalpha, line, *start) <= 12;
}

bool layout_read_stamp(struct layout *layout, char *line)
{
    bool is_epoch = layout->epoch_stamps && is_epoch_line(line);
    char *start = line, *end = strchr(line, '\0');
    struct datetime time;

    if (!is_epoch && !is_time_alone(line, &time, &start, &end))
        return false;
    layout_set_stamp(layout, start, end, is_epoch ? NULL : &time);
    layout->has_stamp_lines = true;
    return true;
}

enum line_kind layout_split(struct layout *layout, char *line)
{
    if (!layout->skips_stamps && layout_read_stamp(layout, line))
        return LINE_NOISE;

    enum line_kind kind = layout->split(layout, line);

    if (kind == LINE_ROW) {
        layout->row_count++;
        layout->block += layout->block_ended;
        layout->block_ended = false;
    }
    return kind;
}

enum content content_of(const char *cell)
{
    struct amount amount = amount_parse(cell, number_decimal_mark(cell) == ',' ? ',' : '.');
    struct datetime datetime;

    if (cell_is_missing(cell))
        return CONTENT_NONE;
    if (amount.unit_bytes > 0 ||
        (amount.unit && strlen(amount.unit) < 10 && !strpbrk(amount.unit, DIGITS " ")))
        return CONTENT_NUMBER;
    return datetime_parse(cell, &datetime) ? CONTENT_DATETIME : CONTENT_TEXT;
}

static void study_number(struct layout *layout, struct column_study *seen, const char *cell)
{
    struct amount amount = amount_parse(cell, layout->decimal_mark);
    char mark = number_decimal_mark(cell);

    layout->points += mark == '.';
    layout->commas += mark == ',';
    if (mark == '?' && strchr(cell, layout->delimiter == ';' ? '.' : ','))
        text_copy(seen->unclear_number, sizeof(seen->unclear_number), cell);
    if (!amount.unit)
        return;
    seen->has_sizes |= amount.unit_bytes > 0;
    seen->has_others |= *amount.unit && amount.unit_bytes == 0;
    seen->has_limits |= !isnan(amount.limit_bytes);
    seen->lowest = fmin(seen->lowest, amount.number);
    seen->highest = fmax(seen->highest, amount.number);
    seen->rises += amount.number > seen->last;
    seen->falls += amount.number < seen->last;
    seen->last = amount.number;
}

static void study_cell(struct layout *layout, struct column_study *seen, const char *cell)
{
    enum content content = *cell ? content_of(cell) : CONTENT_NONE;
    size_t gap = layout->row_count - seen->last_row;
    struct datetime datetime;

    if (content == CONTENT_NONE)
        return;
    if (!*seen->first)
        text_copy(seen->first, sizeof(seen->first), cell);
    else
        seen->changes += strncmp(cell, seen->previous, sizeof(seen->previous) - 1) != 0;
    if (strncmp(cell, seen->first, sizeof(seen->first) - 1) == 0) {
        seen->period = seen->period ?: seen->last_row ? gap : 0;
        seen->on_time += gap == seen->period;
        seen->last_row = layout->row_count;
    }
    text_copy(seen->previous, sizeof(seen->previous), cell);
    seen->counts[content]++;
    if (content == CONTENT_NUMBER) {
        study_number(layout, seen, cell);
    } else if (content == CONTENT_DATETIME && datetime_parse(cell, &datetime)) {
        seen->has_date |= datetime.has_date;
        seen->has_time |= datetime.has_time;
    }
}

static void study_rows(struct layout *layout, size_t most_rows, char decimal_mark)
{
    static const struct column_study nothing = {.lowest = NAN, .highest = NAN, .last = NAN};

    layout->decimal_mark = decimal_mark;
    layout->points = layout->commas = 0;
    layout->stamp.seen = nothing;
    for (size_t i = 0; i < MAX_COLUMNS; i++)
        layout->columns[i].seen = nothing;
    layout_rewind(layout);
    for (char *line; layout->row_count < most_rows && (line = layout_head_line(layout));) {
        if (layout_split(layout, line) != LINE_ROW)
            continue;
        FOR_EACH_COLUMN(column, layout)
            study_cell(layout, &column->seen, column->cell);
        study_cell(layout, &layout->stamp.seen, layout->stamp.text);
    }
}

void layout_study(struct layout *layout, size_t most_rows)
{
    char given = layout->reader->options->decimal_mark;

    study_rows(layout, most_rows, (char)(given ?: '.'));
    /* What the numbers show; failing that, a comma beside semicolons. */
    if (!given &&
        (layout->commas > layout->points || (!layout->points && layout->delimiter == ';')))
        study_rows(layout, most_rows, ',');
    layout->stamp.seen.content = CONTENT_DATETIME;
    FOR_EACH_COLUMN(column, layout) {
        struct column_study *seen = &column->seen;
        bool dated = seen->counts[CONTENT_DATETIME] > seen->counts[CONTENT_NUMBER];
        enum content best = dated ? CONTENT_DATETIME : CONTENT_NUMBER;

        /* Text must outnumber values by more than a header and a title would. */
        if (seen->counts[CONTENT_TEXT] > seen->counts[best] + 2)
            seen->content = CONTENT_TEXT;
        else if (seen->counts[best])
            seen->content = best;
        if (given || layout->points || layout->commas)
            *seen->unclear_number = '\0';
    }
}
