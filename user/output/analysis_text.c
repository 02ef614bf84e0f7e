#include <math.h>

#include "base/file.h"
#include "base/text.h"
#include "output/analysis.h"
#include "output/chart.h"
#include "output/phrases.h"

#define CHARTED_SERIES  8 /* In a log with more, those with no alarm get a line each */
#define LISTED_EPISODES 10
#define SPARK_COLUMNS   16

struct text_page {
    FILE *out;
    struct terminal terminal;
    const struct analysis *analysis;
};

static struct quantity rate_of(const struct text_page *page, double bytes_per_second)
{
    struct quantity out = format_bytes(bytes_per_second);

    if (!page->analysis->by_step)
        return format_rate(bytes_per_second);
    text_append(out.text, sizeof(out.text), "/step");
    return out;
}

static struct quantity length_of(const struct text_page *page, double seconds)
{
    struct quantity out = format_count(seconds);

    if (!page->analysis->by_step)
        return format_duration(seconds);
    text_append(out.text, sizeof(out.text), " steps");
    return out;
}

static struct phrase time_left(const struct text_page *page, double seconds)
{
    return phrase_time_left(", ", seconds,
                            page->analysis->by_step ? TIME_LEFT_IN_STEPS : TIME_LEFT);
}

/* "PID 4182 (python)", safe to show. */
static const char *name_of(const struct series_analysis *series, char *out, size_t size)
{
    char name[SERIES_NAME_SIZE + SERIES_COMMAND_SIZE + 2];

    text_format(name, sizeof(name), *series->command ? "%s (%s)" : "%s%s", series->name,
                series->command);
    return text_escape(out, size, name);
}

static void print_state(const struct text_page *page, const struct verdict *verdict)
{
    fprintf(page->out, "%s%-7s%s  ", terminal_verdict_colour(&page->terminal, verdict),
            verdict_word(verdict), terminal_reset(&page->terminal));
}

static void print_rate(const struct text_page *page, const struct series_analysis *series)
{
    const struct trend *trend = &series->verdict.trend;

    fprintf(page->out, "%s (%s to %s) for %s\n%9s",
            rate_of(page, trend->rate_bytes_per_second).text,
            rate_of(page, trend->rate_low_bytes_per_second).text,
            rate_of(page, trend->rate_high_bytes_per_second).text,
            length_of(page, series->duration_seconds - trend->since_seconds).text, "");
}

static void print_verdict(const struct text_page *page, const struct series_analysis *series)
{
    const struct verdict *verdict = &series->verdict;
    FILE *out = page->out;

    print_state(page, verdict);
    if (verdict_is_growing(verdict))
        print_rate(page, series);
    fprintf(out, "ends at %s", format_bytes(series->last_bytes).text);
    if (!isnan(verdict->limit_bytes))
        fprintf(out, " of %s", format_bytes(verdict->limit_bytes).text);
    fprintf(out, "%s\n",
            verdict->risk.level == RISK_FULL ? ": it stopped only for lack of room"
                                             : time_left(page, verdict->seconds_to_limit).text);
}

/* Returns how many are passed over, having said so. */
static size_t skip_earlier(const struct text_page *page, const char *what, size_t count,
                           size_t dropped)
{
    size_t skipped = count - MIN(count, LISTED_EPISODES);

    if (skipped)
        fprintf(page->out, "%9s%zu earlier %s are not listed\n", "", skipped + dropped, what);
    return skipped;
}

static void print_episodes(const struct text_page *page, const struct series_analysis *series)
{
    size_t first = skip_earlier(page, "episodes", series->episodes.count, series->episodes_dropped);

    for (size_t i = first; i < series->episodes.count; i++) {
        const struct growth_episode *episode = &series->episodes.items[i];

        fprintf(page->out, "%9sgrew %s from %s; detected at %s", "",
                rate_of(page, episode->rate_bytes_per_second).text,
                chart_position(page->analysis, episode->since_seconds).text,
                chart_position(page->analysis, episode->detected_seconds).text);
        if (!isnan(episode->ended_seconds))
            fprintf(page->out, ", over by %s",
                    chart_position(page->analysis, episode->ended_seconds).text);
        fputc('\n', page->out);
    }
}

static void print_warnings(const struct text_page *page, const struct series_analysis *series)
{
    size_t first = skip_earlier(page, "warnings", series->warnings.count, series->warnings_dropped);

    for (size_t i = first; i < series->warnings.count; i++) {
        const struct warning *warning = &series->warnings.items[i];

        fprintf(page->out, "%9sat risk at %s%s", "",
                chart_position(page->analysis, warning->detected_seconds).text,
                time_left(page, warning->seconds_to_limit).text);
        if (!isnan(warning->ended_seconds))
            fprintf(page->out, "; over by %s",
                    chart_position(page->analysis, warning->ended_seconds).text);
        fputc('\n', page->out);
    }
}

static void print_in_full(const struct text_page *page, const struct series_analysis *series)
{
    char name[4 * SERIES_NAME_SIZE];

    fprintf(page->out, "%s: %zu sample%s over %s\n", name_of(series, name, sizeof(name)),
            series->sample_count, series->sample_count > 1 ? "s" : "",
            length_of(page, series->duration_seconds).text);
    chart_print(page->out, &page->terminal, page->analysis, series);
    print_verdict(page, series);
    print_episodes(page, series);
    print_warnings(page, series);
}

static void print_in_brief(const struct text_page *page, const struct series_analysis *series)
{
    char name[4 * SERIES_NAME_SIZE];
    char spark[3 * SPARK_COLUMNS + 1];
    double values[CHART_POINTS];

    for (size_t i = 0; i < series->points.count; i++)
        values[i] = series->points.items[i].mean_bytes;
    print_state(page, &series->verdict);
    fprintf(page->out, "%s %9s  %s\n",
            terminal_sparkline(&page->terminal, spark, sizeof(spark), SPARK_COLUMNS, values,
                               series->points.count, page->analysis->min_growth_bytes),
            format_bytes(series->last_bytes).text, name_of(series, name, sizeof(name)));
}

static void print_closing(const struct text_page *page)
{
    const struct analysis *analysis = page->analysis;
    size_t counts[STATE_COUNT] = {0};
    size_t at_risk = 0, too_short = 0;

    ARRAY_EACH(series, &analysis->series) {
        too_short += series->verdict.trend.state == STATE_UNKNOWN &&
                     (series->sample_count < analysis->min_samples ||
                      series->duration_seconds < analysis->warm_up_seconds);
        counts[series->verdict.trend.state]++;
        at_risk += verdict_is_at_risk(&series->verdict);
    }
    if (analysis->series.count > 1)
        fprintf(page->out, "\n%zu series: %zu growing, %zu steady, %zu unknown%s.\n",
                analysis->series.count, counts[STATE_GROWING], counts[STATE_STEADY],
                counts[STATE_UNKNOWN], at_risk ? phrase_format("; %zu at risk", at_risk).text : "");
    if (too_short && analysis->by_step)
        fprintf(page->out, "A verdict takes %zu rows. For a shorter log, lower --min-span.\n",
                analysis->min_samples);
    else if (too_short)
        fprintf(page->out,
                "A verdict takes %zu samples and %s. For a shorter log, lower --min-span:\n"
                "watch uses --min-span 30s --min-growth 8MiB.\n",
                analysis->min_samples, format_duration(analysis->warm_up_seconds).text);
    if (counts[STATE_UNKNOWN] > too_short)
        fputs("After two like steps, the state is unknown until a third comes or is overdue.\n",
              page->out);
    if (counts[STATE_GROWING] || at_risk)
        fputs("Next, while the job runs: memcreep explain PID\n", page->out);
}

int analysis_print_text(FILE *out, const struct analysis *analysis)
{
    struct text_page page = {out, terminal_of(out), analysis};
    bool crowded = analysis->series.count > CHARTED_SERIES;
    size_t printed = 0;

    for (size_t i = 0; crowded && i < analysis->series.count; i++) {
        if (!series_had_alarm(&analysis->series.items[i])) {
            print_in_brief(&page, &analysis->series.items[i]);
            printed++;
        }
    }
    ARRAY_EACH(series, &analysis->series) {
        if (!crowded || series_had_alarm(series)) {
            fputs(printed++ ? "\n" : "", out);
            print_in_full(&page, series);
        }
    }
    print_closing(&page);
    return file_flush(out);
}
