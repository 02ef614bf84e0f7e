/*
 * Recognises lines that a program printed or logged among its other output. Each figure on a line
 * is a cell, in the column that its label names: "step 10: loss=1.9, RAM used: 912 MB".
 */
#include "import/figures.h"
#include "import/layout.h"

#define MAX_LABELS  256
#define LABEL_MATCH "match" /* Of what --pattern finds */

/* Other output may have labels without end, so half the room is kept for known ones. */
static struct column *add_column(struct layout *layout, const char *name, enum role role)
{
    struct heading heading = heading_parse(name);

    if (layout->column_count >= (heading.names_use || role ? MAX_LABELS : MAX_LABELS / 2))
        return NULL;
    heading.role = role ?: heading.role;
    layout->columns[layout->column_count].named = true;
    return layout_add_column(layout, name, heading);
}

/* A label that a line has twice is numbered. Returns the column, or NULL. */
static struct column *set_cell(struct layout *layout, const struct figure *figure)
{
    const char *name = figure->label;
    enum role role = figure->role;
    char numbered[LABEL_SIZE + 8];
    struct column *column;

    for (unsigned number = 2; (column = layout_column(layout, name)) && *column->cell; number++) {
        name = text_format(numbered, sizeof(numbered), "%s #%u", figure->label, number);
        role = role ? ROLE_OTHER : ROLE_UNKNOWN;
    }
    if (!column && layout->printed.is_open)
        column = add_column(layout, name, role);
    if (column)
        column->cell = text_copy_part(column->text, LABEL_SIZE, figure->start, figure->end);
    return column;
}

/* The text is blanked out, so as not to count twice. */
static struct column *take_out(struct layout *layout, struct figure figure)
{
    struct column *column = set_cell(layout, &figure);

    memset((char *)figure.start, ',', (size_t)(figure.end - figure.start));
    return column;
}

/* The first group, and any unit that follows it. */
static void take_match(struct layout *layout, const regex_t *pattern, char *line)
{
    regmatch_t groups[2];
    bool is_size;

    if (!pattern || regexec(pattern, line, 2, groups, 0) || groups[1].rm_so < 0)
        return;

    const char *start = line + groups[1].rm_so + strspn(line + groups[1].rm_so, " ");
    const char *unit_end = figure_end(start, &is_size);
    const char *end = MAX(line + groups[1].rm_eo, is_size ? unit_end : start);

    take_out(layout, (struct figure){LABEL_MATCH, ROLE_MEMORY, start, end});
}

/* A time of day without a date may be the time to go, or a step's, unless it opens the line. */
static void take_time(struct layout *layout, char *line)
{
    struct datetime time;
    char *end, *start = datetime_find(line, &time, &end);
    size_t before = start ? (size_t)(start - line) : 0;
    struct column *column;

    if (start && *end != '<' && end - start >= (int)strlen("0:00:00") &&
        (time.has_date || !before || memmem(line, before, "lapsed", 6) ||
         (before < 12 && !strcasestr(line, "eta ") && !memchr(line, ',', before))) &&
        (column = take_out(layout, (struct figure){"timestamp", ROLE_TIME, start, end})))
        column->time = time;
}

static enum line_kind split_printed(struct layout *layout, char *line)
{
    struct figures figures;
    bool has_step = false;

    FOR_EACH_COLUMN(column, layout)
        column->cell = "";
    take_match(layout, layout->reader->options->pattern, line);
    take_time(layout, line);
    figures_find(line, &figures);
    for (struct figure *figure = figures.items; figure < figures.items + figures.count; figure++) {
        struct column *column = set_cell(layout, figure);

        if (!column || figure->role != ROLE_STEP)
            continue;
        layout->printed.counter_has_colon |= figure == figures.items && *figure->end == ':';
        if (!word_in(figure->label, LABEL_COUNTER " " LABEL_PROGRESS)) {
            layout->printed.step_column = column;
            text_copy(layout->printed.step, sizeof(layout->printed.step), column->cell);
            has_step = true;
        }
    }
    if (!has_step && *layout->printed.step)
        layout->printed.step_column->cell = layout->printed.step;
    if (layout->printed.is_open || FIND_COLUMN(column, layout, column->makes_row && *column->cell))
        return LINE_ROW;
    return LINE_UNKNOWN;
}

enum evidence { NO_EVIDENCE, IS_UNLABELLED, IS_SIZE, IS_NAMED_AS_MEMORY, IS_PICKED };

static enum evidence evidence_of_memory(const struct layout *layout, const struct column *column)
{
    const struct import_options *options = layout->reader->options;
    const struct column_study *seen = &column->seen;
    const struct heading *heading = &column->heading;
    bool in_bytes = seen->has_sizes && strpbrk(seen->first, "Bbi"); /* 12M may count anything */

    if (options->pattern || options->column)
        return strcasecmp(column->name, options->pattern ? LABEL_MATCH : options->column)
                   ? NO_EVIDENCE
                   : IS_PICKED;
    if (seen->counts[CONTENT_NUMBER] < 3 || (seen->has_others && !seen->has_sizes) ||
        heading->names_change)
        return NO_EVIDENCE;
    if (heading->role == ROLE_MEMORY || (heading->role == ROLE_SIDE_MEMORY && seen->changes) ||
        (heading_counts_down(heading) &&
         (in_bytes || heading->names_use || heading->unit_bytes > 0)) ||
        (seen->has_sizes &&
         word_in(column->name, "CPU cpu GPU gpu before Before after After current Current")))
        return IS_NAMED_AS_MEMORY;
    if (in_bytes && (heading->role == ROLE_UNKNOWN || heading->role == ROLE_KEY ||
                     heading->role == ROLE_SIDE_MEMORY))
        return IS_SIZE;
    return text_starts_with(column->name, LABEL_VALUE) &&
                   (layout->printed.names_rows || options->unit_bytes > 0)
               ? IS_UNLABELLED
               : NO_EVIDENCE;
}

/* Now that their figures are known, corrects what some labels only seemed to be. */
static void correct_role(struct layout *layout, struct column *column)
{
    const struct column_study *seen = &column->seen;
    enum role *role = &column->heading.role;
    bool is_counter = strcmp(column->name, LABEL_COUNTER) == 0;
    char second[LABEL_SIZE + 16];

    /* `srun --label` starts each line with its task's number. */
    if (is_counter && seen->period && seen->changes && seen->highest < 16)
        *role = ROLE_KEY;
    /* "gpu=85" is a load, and "name=model_7" comes only once. */
    if (*role == ROLE_KEY && !seen->has_sizes &&
        (!seen->period || (column->heading.signal && seen->highest >= 16)))
        *role = ROLE_OTHER;
    /* In "GPU 0: 1 GB, GPU 1: 2 GB", neither is the whole line's. */
    if (*role == ROLE_KEY &&
        layout_column(layout, text_format(second, sizeof(second), "%s #2", column->name)))
        *role = ROLE_OTHER;
    layout->printed.names_rows |= (*role == ROLE_STEP || *role == ROLE_KEY) && seen->changes &&
                                  seen->content == CONTENT_NUMBER && !seen->has_sizes &&
                                  (!is_counter || layout->printed.counter_has_colon);
}

size_t recognise_printed(struct layout *layout, size_t searched_lines)
{
    enum evidence best = IS_UNLABELLED;

    layout_begin(layout, SHAPE_PRINTED, "printed lines", split_printed);
    if (layout->reader->options->pattern)
        layout->memory = add_column(layout, LABEL_MATCH, ROLE_MEMORY);
    layout->printed.is_open = true;
    layout_study(layout, searched_lines);
    layout->printed.is_open = false;
    FOR_EACH_COLUMN(column, layout)
        correct_role(layout, column);
    FOR_EACH_COLUMN(column, layout)
        best = MAX(best, evidence_of_memory(layout, column));
    FOR_EACH_COLUMN(column, layout) {
        enum role *role = &column->heading.role;
        enum evidence evidence = evidence_of_memory(layout, column);

        /* Another size that changes is a side column, so that it is said to be left out. */
        column->makes_row = evidence == best;
        if (column->makes_row && (*role == ROLE_UNKNOWN || *role >= ROLE_OTHER))
            *role = ROLE_MEMORY;
        else if (!column->makes_row && (*role < ROLE_OTHER || column->seen.has_sizes))
            *role = evidence == IS_SIZE && column->seen.changes ? ROLE_SIDE_MEMORY : ROLE_OTHER;
    }
    layout->has_header = best > IS_UNLABELLED;
    layout->printed.names_memory = best >= IS_NAMED_AS_MEMORY;
    if (!FIND_COLUMN(column, layout, column->makes_row))
        return 0;
    layout_study(layout, STUDIED_ROWS);
    return layout->row_count;
}
