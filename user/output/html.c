#include "output/html.h"

#include <math.h>

#include "base/text.h"
#include "output/html/plot.h"
#include "output/html/sites.h"
#include "output/report.h"
#include "output/watch_text.h"

#define OPEN_CHARTS  "<div class=charts>\n"
#define CLOSE_CHARTS "</div>\n"

static struct plot plot_of(const struct sample_buffer *samples, const char *title)
{
    return (struct plot){.title = title,
                         .seconds = samples->seconds,
                         .bytes = samples->bytes,
                         .count = samples->count};
}

static void plot_watched(struct page *page, const struct series_view *series,
                         const struct summary *summary)
{
    struct phrase title = phrase_series(series->verdict.signal, series->device);
    struct plot plot = plot_of(series->samples, title.text);
    struct growth_episode episodes[WATCHED_EPISODES + 1];
    struct warning warnings[WATCHED_EPISODES];

    ARRAY_EACH(episode, &summary->episodes) {
        if (episode->verdict.signal != series->verdict.signal ||
            strcmp(episode->device, series->device) != 0)
            continue;
        if (verdict_is_growing(&episode->verdict) &&
            episode->ended_seconds < summary->settled->seconds)
            episodes[plot.episode_count++] =
                (struct growth_episode){episode->since_seconds, NAN, episode->ended_seconds, NAN};
        if (!isnan(episode->warned_seconds))
            warnings[plot.warning_count++] =
                (struct warning){episode->warned_seconds, episode->ended_seconds, NAN, false};
    }
    /* An episode names only the series that leads, and others may grow beside it. */
    if (verdict_is_growing(&series->verdict))
        episodes[plot.episode_count++] =
            (struct growth_episode){series->verdict.trend.since_seconds, NAN, NAN, NAN};
    plot.verdict = &series->verdict;
    plot.episodes = episodes;
    plot.warnings = warnings;
    plot_write(page, &plot);
}

int html_save_watch(const char *path, const struct summary *summary)
{
    const struct memory_view *memory = &summary->job->memory;
    struct phrase sentences[SUMMARY_SENTENCES];
    size_t count = watch_text_sentences(summary, sentences);
    struct page page;
    char title[256];
    int err = page_open(&page, text_format(title, sizeof(title), "%s (pid %d)",
                                           summary->job->description.name, summary->pid));

    if (err)
        return err;
    for (size_t i = 0; i < count; i++)
        page_element(&page, "p", "%s", sentences[i].text);
    fputs(OPEN_CHARTS, page.out);
    ARRAY_EACH(series, &memory->series)
        if (series->samples)
            plot_watched(&page, series, summary);
    fputs(CLOSE_CHARTS, page.out);
    return page_save(&page, path);
}

static void plot_analysis(struct page *page, const struct series_analysis *series, bool by_step)
{
    double seconds[CHART_POINTS];
    double bytes[CHART_POINTS];

    for (size_t i = 0; i < series->points.count; i++) {
        seconds[i] = series->points.items[i].seconds;
        bytes[i] = series->points.items[i].mean_bytes;
    }
    plot_write(page,
               &(struct plot){series->name, &series->verdict, by_step, seconds, bytes,
                              series->points.count, series->episodes.items, series->episodes.count,
                              series->warnings.items, series->warnings.count});
}

int html_save_analysis(const char *path, const char *log_name, const struct analysis *analysis)
{
    struct page page;
    int err = page_open(&page, log_name);

    if (err)
        return err;
    ARRAY_EACH(series, &analysis->series)
        if (verdict_is_alarm(&series->verdict) && !analysis->by_step)
            page_element(&page, "p", "%s: %s", series->name,
                         phrase_alarm(&series->verdict, "", LIMIT_GIVEN).text);
    fputs(OPEN_CHARTS, page.out);
    /* Those that have raised an alarm come first. */
    for (int quiet = 0; quiet < 2; quiet++)
        ARRAY_EACH(series, &analysis->series)
            if (series_had_alarm(series) != quiet)
                plot_analysis(&page, series, analysis->by_step);
    fputs(CLOSE_CHARTS, page.out);
    return page_save(&page, path);
}

int html_save_explanation(const char *path, const struct explanation *explanation)
{
    struct page page;
    char title[256];
    int err = page_open(&page, text_format(title, sizeof(title), "%s (pid %d)",
                                           explanation->comm ?: "?", explanation->pid));

    if (err)
        return err;
    sites_write(&page, explanation);
    return page_save(&page, path);
}

void html_add_record(struct page *page, const struct record *record)
{
    const struct episode *episode = &record->episode;
    struct explanation *explanation = report_explanation(record);
    struct phrase sentences[REPORT_SENTENCES];
    size_t count = report_sentences(record, sentences);
    struct verdict verdict = episode->verdict;
    const struct growth_episode growth = {episode->since_wall_seconds, NAN,
                                          episode->ended_wall_seconds, NAN};
    const struct warning warning = {episode->warned_wall_seconds, episode->ended_wall_seconds, NAN,
                                    false};

    /* Once it is over there is nothing to forecast. */
    if (episode->outcome != OUTCOME_ONGOING)
        verdict.seconds_to_limit = 0;
    page_element(page, "h2", "%s", phrase_job(&episode->job, &episode->description).text);
    for (size_t i = 0; i < count; i++)
        page_element(page, "p", "%s", sentences[i].text);
    fputs(OPEN_CHARTS, page->out);
    for (size_t i = 0; i < record->series_count; i++) {
        const struct record_series *series = &record->series[i];
        struct phrase title = phrase_series(series->signal, series->device);
        struct plot plot = plot_of(&series->samples, title.text);

        if (series->signal == verdict.signal && strcmp(series->device, episode->device) == 0) {
            plot.verdict = &verdict;
            plot.episodes = &growth;
            plot.episode_count = verdict_is_growing(&verdict);
            plot.warnings = &warning;
            plot.warning_count = warning.detected_seconds > 0;
        }
        plot_write(page, &plot);
    }
    fputs(CLOSE_CHARTS, page->out);
    if (explanation)
        sites_write(page, explanation);
    explanation_free(explanation);
}
