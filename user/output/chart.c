#include "output/chart.h"

#include <math.h>
#include <string.h>

#include "base/text.h"

#define ROWS        8
#define EIGHTHS     8
#define LABEL_WIDTH 10
#define MIN_COLUMNS 20
#define MAX_COLUMNS 120
#define GAP_POINTS  4 /* A stretch this many times the usual one between points is left blank */

struct chart {
    size_t columns;
    double mean_bytes[MAX_COLUMNS]; /* NAN in a gap */
    double high_bytes[MAX_COLUMNS];
    double bottom_bytes, top_bytes;
};

struct quantity chart_position(const struct analysis *analysis, double seconds)
{
    struct quantity out = format_duration(seconds);

    if (analysis->by_step)
        text_format(out.text, sizeof(out.text), "step %.10g",
                    seconds >= 10 ? rint(seconds) : seconds);
    return out;
}

static void fill(struct chart *chart, const struct series_analysis *series)
{
    const struct chart_point *points = series->points.items;
    double width = series->duration_seconds / (double)chart->columns;
    double gap = GAP_POINTS * series->duration_seconds / (double)series->points.count;
    size_t i = 0;

    for (size_t column = 0; column < chart->columns; column++) {
        double end = column + 1 < chart->columns ? (double)(column + 1) * width : INFINITY;
        double sum = 0, high = 0;
        size_t first = i;

        for (; i < series->points.count && points[i].seconds <= end; i++) {
            sum += points[i].mean_bytes;
            high = fmax(high, points[i].high_bytes);
        }
        chart->high_bytes[column] = high;
        if (i > first)
            chart->mean_bytes[column] = sum / (double)(i - first);
        else if (i > 0 && i < series->points.count &&
                 points[i].seconds - points[i - 1].seconds < gap)
            chart->mean_bytes[column] = points[i - 1].mean_bytes;
        else
            chart->mean_bytes[column] = NAN;
    }
}

static void choose_range(struct chart *chart, double min_range_bytes)
{
    /* The first column holds the start-up, which would flatten all the rest. */
    chart->bottom_bytes = chart->mean_bytes[chart->columns - 1];
    chart->top_bytes = chart->high_bytes[0];
    for (size_t i = 1; i < chart->columns; i++) {
        chart->bottom_bytes = fmin(chart->bottom_bytes, chart->mean_bytes[i]);
        chart->top_bytes = fmax(chart->top_bytes, chart->high_bytes[i]);
    }
    chart->top_bytes = fmax(chart->top_bytes, chart->bottom_bytes + min_range_bytes);
}

static int eighths_of(const struct chart *chart, double bytes)
{
    double share = (bytes - chart->bottom_bytes) / (chart->top_bytes - chart->bottom_bytes);

    return isnan(bytes) ? 0 : 1 + (int)rint(fmin(fmax(share, 0), 1) * (ROWS * EIGHTHS - 1));
}

/* Solid up to the mean, and dotted from there to the highest sample. */
static const char *mark(const struct chart *chart, bool unicode, size_t column, int row)
{
    int filled = eighths_of(chart, chart->mean_bytes[column]) - row * EIGHTHS;

    if (filled > 0 && unicode)
        return terminal_blocks[MIN(filled, EIGHTHS) - 1];
    if (filled > 0)
        return filled > EIGHTHS / 2 ? "#" : "_";
    if (eighths_of(chart, chart->high_bytes[column]) - row * EIGHTHS > EIGHTHS / 2)
        return unicode ? "·" : ".";
    return " ";
}

static void print_row(FILE *out, const struct chart *chart, bool unicode, int row)
{
    struct quantity label = {""};
    char line[3 * MAX_COLUMNS + 1] = "";
    size_t length = 0, shown = 0;

    if (row == 0 || row == ROWS - 1)
        label = format_bytes(row ? chart->top_bytes : chart->bottom_bytes);
    for (size_t column = 0; column < chart->columns; column++) {
        const char *cell = mark(chart, unicode, column, row);

        length = (size_t)(stpcpy(line + length, cell) - line);
        shown = *cell == ' ' ? shown : length;
    }
    fprintf(out, "%*s %s%.*s\n", LABEL_WIDTH, label.text, unicode ? "│" : "|", (int)shown, line);
}

static bool grows_in(const struct series_analysis *series, double from, double to)
{
    ARRAY_EACH(episode, &series->episodes)
        if (episode->since_seconds < to && !(episode->ended_seconds <= from))
            return true;
    return false;
}

static void print_axis(FILE *out, const struct terminal *terminal,
                       const struct series_analysis *series, size_t columns)
{
    double width = series->duration_seconds / (double)columns;
    bool was_growing = false;

    fprintf(out, "%*s %s", LABEL_WIDTH, "", terminal->unicode ? "└" : "+");
    for (size_t i = 0; i < columns; i++) {
        bool growing = grows_in(series, (double)i * width, (double)(i + 1) * width);

        if (growing != was_growing)
            fputs(growing ? terminal_state_colour(terminal, STATE_GROWING)
                          : terminal_reset(terminal),
                  out);
        fputs(terminal->unicode ? (growing ? "▲" : "─") : (growing ? "^" : "-"), out);
        was_growing = growing;
    }
    fprintf(out, "%s\n", was_growing ? terminal_reset(terminal) : "");
}

void chart_print(FILE *out, const struct terminal *terminal, const struct analysis *analysis,
                 const struct series_analysis *series)
{
    int room = terminal->columns - LABEL_WIDTH - 3;
    struct chart chart = {.columns = (size_t)MIN(MAX(room, MIN_COLUMNS), MAX_COLUMNS)};

    if (series->points.count < 2)
        return;
    fill(&chart, series);
    choose_range(&chart, analysis->min_growth_bytes);
    for (int row = ROWS - 1; row >= 0; row--)
        print_row(out, &chart, terminal->unicode, row);
    print_axis(out, terminal, series, chart.columns);
    fprintf(out, "%*s  0%*s\n", LABEL_WIDTH, "", (int)chart.columns - 1,
            chart_position(analysis, series->duration_seconds).text);
}
