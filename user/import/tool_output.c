/* Recognises which of the known tools wrote a log, and splits its lines by that tool's header. */
#include "import/tools.h"

#define SEARCHED_LINES 2500
#define MAX_FIELDS     96
#define MAX_HEADER     2048
#define NO_FIELD       SIZE_MAX
#define COMMANDS       "COMMAND CMD Command command BEFEHL COM."
#define MORE_KEYS      "NAMESPACE POD LWP SPID pid" /* That tell a subject's rows further apart */

/* Takes the time that a row may start with. A header may have one too, or names for one. */
static char *skip_time(struct layout *layout, char *line, size_t *words)
{
    struct datetime datetime;
    char *at = line + strspn(line, " \t"), *end = (char *)datetime_read(at, &datetime);

    *words = 0;
    if (layout->tool.starts_with_time && !datetime.has_date)
        return line;
    if (*at == '#') {
        for (at += strspn(at, "# "); !strncasecmp(at, "date ", 5) || !strncasecmp(at, "time ", 5);)
            at += 5 + strspn(at + 5, " ");
        return at;
    }
    if (!end || !datetime.has_time) {
        end = at + strspn(at, DIGITS ".");
        if (digits_at(at) != 10 || *at != '1' || *end != ' ')
            return line;
    }
    layout_set_stamp(layout, at, end, datetime.has_time ? &datetime : NULL);
    for (end += strspn(end, "]:,"); at < end; at++)
        *words += *at != ' ' && (at + 1 == end || at[1] == ' ');
    return end + (*end == ' ');
}

static size_t split_fields(const struct layout *layout, char *line, char **fields)
{
    size_t count = 0;

    if (layout->delimiter != ' ' || layout->tool.kind->spaced_cells)
        count = cells_split(line, layout->delimiter, fields);
    else
        for (char *rest; count < MAX_COLUMNS && (fields[count] = strtok_r(line, " \t", &rest));
             line = NULL)
            count++;
    return MIN(count, MAX_FIELDS);
}

/* Past a command's words, cells count from the line's end; between such, by what is above them. */
static char *field_for(const struct layout *layout, size_t column, char **fields, size_t count,
                       const char *line)
{
    if (count == layout->tool.field_count || column <= layout->tool.first_loose)
        return column < count ? fields[column] : "";
    if (column > layout->tool.last_loose && count > layout->tool.field_count)
        return fields[count - (layout->tool.field_count - column)];
    for (size_t i = 0; i < count; i++)
        if (fields[i] < line + layout->columns[column].name_end &&
            strchr(fields[i], '\0') >= line + layout->columns[column].name_end)
            return fields[i];
    return "";
}

static char *after_label(char *line, const char *labels)
{
    for (const char *label = labels; *label; label += strspn(label, " ")) {
        size_t length = strcspn(label, " ");
        char *found = memmem(line, strlen(line), label, length);

        if (found && (found == line || found[-1] == ' ' || found[-1] == ':'))
            return found + length;
        label += length;
    }
    return NULL;
}

static bool read_row(struct layout *layout, char *line)
{
    const struct tool *tool = layout->tool.kind;
    char *fields[MAX_COLUMNS], *time, *end;
    struct datetime datetime;

    if (tool->label && !(line = after_label(line, tool->label)))
        return false;
    if (tool->figure && (time = datetime_find(line, &datetime, &end)))
        layout_set_stamp(layout, time, end, &datetime); /* vmstat -t puts it last */

    size_t count = split_fields(layout, line, fields);
    bool may_have_fewer = tool->label || tool->spaced_cells || layout->tool.first_loose == 0;
    bool may_have_more = may_have_fewer || tool->figure || layout->tool.first_loose != NO_FIELD;

    if (count != layout->tool.field_count &&
        !(count < layout->tool.field_count ? may_have_fewer : may_have_more))
        return false;
    for (size_t i = 0; i < layout->tool.field_count; i++)
        layout->columns[i].cell = field_for(layout, i, fields, count, line);
    /* Only the first loose cell surely starts where it should, and arguments may be secrets. */
    if (layout->command && layout->command != &layout->columns[layout->tool.first_loose])
        layout->command->cell = "";
    if (!text_is_digit(*layout->tool.memory->cell) || strchr(layout->tool.memory->cell, ':') ||
        (tool->numbers_subjects && layout->tool.subject &&
         !text_is_digit(*layout->tool.subject->cell)))
        return false;
    if (tool->read_row)
        tool->read_row(layout);
    return true;
}

static enum line_kind split_line(struct layout *layout, char *line)
{
    const struct tool *tool = layout->tool.kind;
    size_t words;
    char *row = skip_time(layout, line, &words), word[24];
    const char *text = row + strspn(row, " \t");

    layout->tool.in_other_table |=
        tool->is_sysstat && *layout->header && layout->head_line != layout->tool.last_line + 1;
    layout->tool.last_line = layout->head_line;
    if (layout_is_header(layout, text)) {
        layout->tool.in_other_table = false;
        layout->block_ended = true;
        return LINE_NOISE;
    }
    if (tool->read_other_line)
        tool->read_other_line(layout, text);
    text_copy_part(word, sizeof(word), text, text + strcspn(text, " \t"));
    /* The averages that end sysstat's output have a word, in any language, in place of a time. */
    if (!layout->tool.in_other_table && !(tool->is_sysstat && !words) && read_row(layout, row)) {
        layout->skipped_words = words + (tool->label != NULL);
        return LINE_ROW;
    }
    return (tool->label && text_ends_with(word, ":")) || word_in(word, tool->noise ?: "")
               ? LINE_NOISE
               : LINE_UNKNOWN;
}

static struct column *add_column(struct layout *layout, const char *name)
{
    const struct tool *tool = layout->tool.kind;
    struct heading heading = {ROLE_OTHER, tool->on_device ? SIGNAL_DEVICE : SIGNAL_HOST,
                              .unit_bytes = tool->unit_bytes};

    if (strchr(name, '%'))
        heading.role = ROLE_PERCENT;
    else if (word_in(name, MORE_KEYS))
        heading.role = ROLE_KEY;
    else if (strstr(name, "free") || strstr(name, "avail"))
        heading.role = ROLE_FREE;
    else if (strcmp(name, "ELAPSED") == 0 && layout->reader->options->time_unit_seconds == 0)
        heading = (struct heading){ROLE_TIME, .unit_seconds = 1};
    return layout_add_column(layout, name, heading);
}

/* The header's columns, and then two that the tool's hooks fill. */
static void name_columns(struct layout *layout, char *header)
{
    char *names[MAX_COLUMNS];

    layout->delimiter = strchr(header, '|') ? '|' : ' ';
    layout->tool.field_count = split_fields(layout, header, names);
    layout->tool.first_loose = layout->tool.last_loose = NO_FIELD;
    for (size_t i = 0; i < layout->tool.field_count; i++) {
        struct column *column = add_column(layout, names[i]);

        column->named = true;
        column->name_end = (size_t)(strchr(names[i], '\0') - header);
        if (word_in(names[i], COMMANDS " STARTED")) {
            layout->tool.first_loose = MIN(layout->tool.first_loose, i);
            layout->tool.last_loose = i;
        }
        if (!layout->command && word_in(names[i], COMMANDS))
            layout->command = column;
    }
    /* Slurm leaves a cell blank where it has no value. */
    if (tool_column(layout, "AveRSS MaxRSS") && layout->delimiter == ' ')
        layout->tool.first_loose = 0;
    layout->tool.starts_with_time = word_in(layout->columns[0].name, "TIME ELAPSED START STIME");
    layout->limit = add_column(layout, "limit");
    add_column(layout, "Pid");
}

static bool assign_roles(struct layout *layout, const struct tool *tool)
{
    struct column *memory = layout->memory = layout->tool.memory =
        tool_column(layout, tool->memory);

    if (!memory)
        return reader_fail(layout->reader, "this is %s without its column '%s'%s", tool->name,
                           tool->memory, tool->on_device ? "; run it with -s m" : "");
    memory->heading.role = tool->counts_down ? ROLE_AVAILABLE : ROLE_MEMORY;
    if (tool->figure)
        text_copy(memory->name, SERIES_NAME_SIZE, tool->figure);
    if ((layout->tool.subject = tool_column(layout, tool->subject)))
        layout->tool.subject->heading.role = ROLE_KEY;
    return true;
}

/* The first line that matches, without its time and cut where the match ends; or NULL. */
static char *find_line(struct layout *layout, const char *pattern)
{
    char *row = NULL;
    size_t words;
    regmatch_t match;
    regex_t regex;

    if (!pattern || regcomp(&regex, pattern, REG_EXTENDED))
        return NULL;
    layout_rewind(layout);
    while (!row && layout->head_line < SEARCHED_LINES && (row = layout_head_line(layout))) {
        char *text = row = skip_time(layout, row, &words);

        text += strspn(text, " \t");
        if (strlen(row) < MAX_HEADER && !regexec(&regex, text, 1, &match, 0))
            text[match.rm_eo] = '\0';
        else
            row = NULL;
    }
    regfree(&regex);
    return row;
}

/* Under a header that stands once, "TIME RSS" may be the clock and any unit. */
static bool is_own_table(const struct layout *layout)
{
    const struct column_study *seen = &layout->memory->seen;

    return strcmp(layout->format, "ps") == 0 && layout->block < 3 &&
           (strcmp(layout->columns[0].name, "TIME") == 0 || seen->highest >= GIB ||
            strpbrk(seen->first, ".,"));
}

/* With no header in the file, its usual one holds if the file has rows like its. */
static size_t try_tool(struct layout *layout, const struct tool *tool)
{
    layout_begin(layout, SHAPE_TOOL, tool->name, split_line);
    layout->tool.kind = tool;

    char *header = find_line(layout, tool->header);

    if (header)
        text_copy(layout->header, MAX_HEADER, header + strspn(header, " \t"));
    else if (!find_line(layout, tool->row))
        return 0;
    name_columns(layout, header ?: text_copy(layout->line, MAX_HEADER, tool->usual_header));
    if (!assign_roles(layout, tool))
        return 0;
    layout->has_header = true;
    layout->one_subject = !tool->subject && tool->read_row;
    layout_study(layout, STUDIED_ROWS);
    return is_own_table(layout) ? 0 : layout->row_count;
}

/* free and vmstat do not say their unit. It is the one that gives the machine 256 MiB to 4 TiB. */
static void infer_unit(struct layout *layout)
{
    const struct column *memory = layout->memory;
    bool has_total = layout->limit->seen.content;
    double total = has_total ? layout->columns[0].seen.highest : memory->seen.highest, found = 0;
    bool may_be_bytes = has_total && fmod(total, KIB) + fmod(memory->seen.highest, KIB) == 0;
    size_t fitting = 0;

    for (int power = !may_be_bytes; power <= (has_total ? 3 : 2); power++) {
        double unit = pow(KIB, power);

        if (total * unit <= 4200.0 * GIB && (total * unit >= 256 * MIB || !has_total)) {
            found = unit;
            fitting++;
        }
    }
    FOR_EACH_COLUMN(column, layout)
        column->heading.unit_bytes = found;
    if (fitting != 1 && !memory->seen.has_sizes && layout->reader->options->unit_bytes == 0)
        reader_fail(layout->reader,
                    "%s does not say its unit; add --unit KiB if it ran with no option for one, "
                    "or else MiB, GiB or B",
                    layout->format);
}

size_t recognise_tool(struct layout *layout)
{
    const char *wanted = layout->reader->options->format;
    const struct tool *found = NULL;

    for (const struct tool *tool = tools; tool->name; tool++) {
        if ((wanted && strcmp(wanted, tool->name) != 0) ||
            (found && strcmp(found->name, tool->name) == 0) ||
            try_tool(layout, tool) < (wanted ? 1 : 3))
            continue;
        if (found)
            reader_fail(
                layout->reader,
                "it holds the output of two tools; pick one with --format %s or --format %s",
                found->name, tool->name);
        found = tool;
    }
    if (found && try_tool(layout, found) && found->read_row && found->unit_bytes == 0)
        infer_unit(layout);
    return found ? layout->row_count : 0;
}
