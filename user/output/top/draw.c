/* Draws `top`. Columns give way, the least useful first, as the terminal narrows. */
#define NCURSES_WIDECHAR 1

#include <curses.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

#include "base/text.h"
#include "output/phrases.h"
#include "output/top/view.h"

#define SPARK_COLUMNS 8
#define DETAIL_LINES  3
#define CELL_SIZE     256

enum column { LABEL, NAME, USER, HOST, DEVICE, TREND, RATE, LEFT, CAUSE, COLUMNS };

static const struct {
    const char *heading;
    int width;
    int needs; /* The narrowest terminal that shows it */
    bool right;
} columns[COLUMNS] = {
    [LABEL] = {"JOB", 13, 36, false},   [NAME] = {"NAME", 11, 0, false},
    [USER] = {"USER", 8, 96, false},    [HOST] = {"HOST", 8, 46, true},
    [DEVICE] = {"DEVICE", 8, 71, true}, [TREND] = {"TREND", SPARK_COLUMNS, 62, false},
    [RATE] = {"RATE", 10, 0, true},     [LEFT] = {"LEFT", 7, 53, true},
    [CAUSE] = {"CAUSE", 13, 80, false},
};

/* Writes at most `width` cells of safe text, and never wraps. */
static void put(int line, int x, int width, const char *text)
{
    char safe[2048];
    wchar_t wide[512];
    size_t length = mbstowcs(wide, text_escape(safe, sizeof(safe), text), ARRAY_SIZE(wide) - 1);
    int count = 0;

    width = MIN(width, COLS - x);
    if (width <= 0 || move(line, x) == ERR)
        return;
    if (length == (size_t)-1) { /* The locale is not UTF-8 */
        for (length = 0; length < ARRAY_SIZE(wide) && safe[length]; length++)
            wide[length] = safe[length] & 0x80 ? L'?' : (wchar_t)safe[length];
    }
    while ((size_t)count < length && (width -= MAX(wcwidth(wide[count]), 0)) >= 0)
        count++;
    addnwstr(wide, count);
}

static void put_cells(int line, char cells[COLUMNS][CELL_SIZE])
{
    int spare = MIN(MAX(COLS - 96, 0) / 2, 16);
    int x = 0;

    mvhline(line, 0, ' ' | (chtype)getattrs(stdscr), COLS);
    for (enum column column = 0; column < COLUMNS; column++) {
        int width = columns[column].width + (column <= NAME ? spare : 0);
        int padding = columns[column].right ? MAX(width - (int)strlen(cells[column]), 0) : 0;

        if (COLS < columns[column].needs)
            continue;
        put(line, x + padding, width - padding, cells[column]);
        x += width + 1;
    }
}

static void draw_row(const struct top *top, const struct top_row *row, int line, bool selected)
{
    const struct series_view *lead = row->memory->lead;
    const struct verdict *verdict = &lead->verdict;
    bool is_alarm = verdict_is_alarm(verdict);
    double device_bytes = row->memory->usage.device_bytes;
    char cells[COLUMNS][CELL_SIZE];

    text_copy(cells[LABEL], CELL_SIZE, row->label);
    text_copy(cells[NAME], CELL_SIZE, row->name);
    text_copy(cells[USER], CELL_SIZE, row->user);
    text_copy(cells[HOST], CELL_SIZE, format_bytes(row->memory->series.items->bytes).text);
    text_copy(cells[DEVICE], CELL_SIZE, device_bytes > 0 ? format_bytes(device_bytes).text : "-");
    terminal_sparkline(&top->terminal, cells[TREND], CELL_SIZE, SPARK_COLUMNS, lead->samples->bytes,
                       lead->samples->count, SPARKLINE_USUAL_RANGE);
    text_copy(cells[RATE], CELL_SIZE,
              is_alarm && !verdict_is_at_risk(verdict) ? format_rate(verdict_rate(verdict)).text
                                                       : verdict_word(verdict));
    text_copy(cells[LEFT], CELL_SIZE,
              phrase_time_left("", verdict->seconds_to_limit, TIME_LEFT_IN_A_COLUMN).text);
    text_copy(cells[CAUSE], CELL_SIZE, cause_names[verdict->cause] ?: "");

    attr_set((is_alarm ? A_BOLD : A_NORMAL) | (selected ? A_REVERSE : A_NORMAL),
             (short)(top->terminal.colour && is_alarm ? STATE_GROWING : 0), NULL);
    put_cells(line, cells);
    attr_set(A_NORMAL, 0, NULL);
}

/* Returns the line after the last that it used. */
static int put_lines(int line, int end, const char *text)
{
    for (; *text && line < end; line++) {
        char one[1024];
        size_t length = strcspn(text, "\n");

        put(line, 0, COLS, text_copy(one, MIN(length + 1, sizeof(one)), text));
        text += length + (text[length] == '\n');
    }
    return line;
}

static void draw_detail(const struct job_view *job, int line, int end)
{
    const struct series_view *lead = job->memory.lead;
    struct finding_words words = finding_in_words(&job->finding);
    char text[2048] = "";
    FILE *out = fmemopen(text, sizeof(text) - 1, "w");

    if (!out)
        return;
    text_print_wrapped(
        out, "",
        verdict_is_alarm(&lead->verdict)
            ? phrase_format("%s %s",
                            phrase_alarm(&lead->verdict, lead->device, lead->limit_kind).text,
                            words.evidence)
                  .text
            : phrase_job(&job->key, &job->description).text,
        0, COLS);
    fclose(out);
    put_lines(line, end, text);
}

static void draw_table(const struct top *top, int line, int end)
{
    const struct top_row *selected = selected_row(top);
    char cells[COLUMNS][CELL_SIZE];

    if (selected && selected->job && end - line > 3 * DETAIL_LINES) {
        draw_detail(selected->job, end - DETAIL_LINES, end);
        end -= DETAIL_LINES + 1;
    }
    for (enum column column = 0; column < COLUMNS; column++)
        text_copy(cells[column], CELL_SIZE,
                  column == LABEL && top->query.in_job ? "PID" : columns[column].heading);
    attr_set(A_UNDERLINE, 0, NULL);
    put_cells(line++, cells);
    attr_set(A_NORMAL, 0, NULL);
    if (!top->row_count)
        put(line, 0, COLS,
            top->query.filter[0] ? "Nothing matches." : "Nothing is large or growing.");

    size_t visible = (size_t)MAX(end - line, 1);

    for (size_t i = top->selected - top->selected % visible; i < top->row_count && line < end; i++)
        draw_row(top, &top->rows[i], line++, i == top->selected);
}

static void draw_title(const struct top *top)
{
    char title[512];
    char job[JOB_ID_SIZE];

    text_format(title, sizeof(title), "memcreep  %s by %s",
                top->query.in_job ? job_in_words(job, sizeof(job), &top->query.job) : "jobs",
                sort_key_names[top->query.sort]);
    if (top->query.filter[0] && !top->query.in_job)
        text_append(title, sizeof(title), ", matching '%s'", top->query.filter);
    for (enum source_id id = 0; id < SOURCE_COUNT; id++)
        if (top->snapshot->sources[id].state == SOURCE_DOWN)
            text_append(title, sizeof(title), "  [no %s]", source_names[id]);
    put(0, 0, COLS, text_append(title, sizeof(title), "  %s", top->origin));
}

void top_draw(const struct top *top)
{
    const char *keys = top->text           ? "esc back  up/down scroll  q quit"
                       : top->query.in_job ? "esc back  s sort  e explain  q quit"
                                           : "enter processes  s sort  / filter  e explain  q quit";
    const char *text = top->text;

    if (!top->snapshot)
        return;
    erase();
    draw_title(top);
    for (size_t i = 0; text && i < top->first_line && strchr(text, '\n'); i++)
        text = strchr(text, '\n') + 1;
    if (text)
        put_lines(2, LINES - 1, text);
    else
        draw_table(top, 1, LINES - 1);
    if (LINES > 2)
        put(LINES - 1, 0, COLS,
            top->editing      ? phrase_format("filter: %s_", top->query.filter).text
            : top->message[0] ? top->message
                              : keys);
    refresh();
}
