#include "output/html.h"

#include <math.h>

#include "base/text.h"
#include "output/html/plot.h"
#include "output/html/sites.h"
#include "output/report.h"
#include "output/watch_text.h"

#define OPEN_CHARTS  "<div class=charts>\n"
#define CLOSE_CHARTS "</div>\n"

static void plot_samples(struct page *page, enum signal signal, const char *device,
                         const struct sample_buffer *samples, const struct verdict *verdict,
                         struct growth_episode episode)
{
    plot_write(page, &(struct plot){
                         .title = phrase_series(signal, device).text,
                         .verdict = verdict,
                         .seconds = samples->seconds,
                         .bytes = samples->bytes,
                         .count = samples->count,
                         .episodes = &episode,
                         .episode_count = verdict && verdict->trend.state == STATE_GROWING,
                     });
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
    ARRAY_EACH(series, &memory->series) {
        const struct verdict *verdict = &series->verdict;

        if (series->samples)
            plot_samples(&page, verdict->signal, series->device, series->samples, verdict,
                         (struct growth_episode){verdict->trend.since_seconds, NAN, NAN, NAN});
    }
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
    plot_write(page, &(struct plot){series->name, &series->verdict, by_step, seconds, bytes,
                                    series->points.count, series->episodes.items,
                                    series->episodes.count});
}

int html_save_analysis(const char *path, const char *log_name, const struct analysis *analysis)
{
    struct page page;
    int err = page_open(&page, log_name);

    if (err)
        return err;
    ARRAY_EACH(series, &analysis->series)
        if (series->verdict.trend.state == STATE_GROWING && !analysis->by_step)
            page_element(&page, "p", "%s: %s", series->name,
                         phrase_growth(&series->verdict, "", LIMIT_GIVEN).text);
    fputs(OPEN_CHARTS, page.out);
    /* Those that have grown come first. */
    for (int quiet = 0; quiet < 2; quiet++)
        ARRAY_EACH(series, &analysis->series)
            if ((series->episodes.count == 0) == quiet)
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

    /* Once it is over there is nothing to forecast. */
    if (episode->outcome != OUTCOME_ONGOING)
        verdict.seconds_to_limit = 0;
    page_element(page, "h2", "%s", phrase_job(&episode->job, &episode->description).text);
    for (size_t i = 0; i < count; i++)
        page_element(page, "p", "%s", sentences[i].text);
    fputs(OPEN_CHARTS, page->out);
    for (size_t i = 0; i < record->series_count; i++) {
        const struct record_series *series = &record->series[i];
        bool leads =
            series->signal == verdict.signal && strcmp(series->device, episode->device) == 0;

        plot_samples(page, series->signal, series->device, &series->samples,
                     leads ? &verdict : NULL,
                     (struct growth_episode){episode->since_wall_seconds, NAN,
                                             episode->ended_wall_seconds, NAN});
    }
    fputs(CLOSE_CHARTS, page->out);
    if (explanation)
        sites_write(page, explanation);
    explanation_free(explanation);
}
