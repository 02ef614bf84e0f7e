#include "output/analysis.h"
#include "output/json.h"

static json_t *episode_json(const struct growth_episode *episode)
{
    return json_pack("{so so so so}", "detected_seconds", json_quantity(episode->detected_seconds),
                     "since_seconds", json_quantity(episode->since_seconds), "ended_seconds",
                     json_quantity(episode->ended_seconds), "rate_bytes_per_second",
                     json_quantity(episode->rate_bytes_per_second));
}

static json_t *series_json(const struct analysis *analysis, const struct series_analysis *series)
{
    json_t *object = json_object();
    json_t *episodes = json_array();

    json_object_set_new(object, "name", json_text(series->name));
    json_object_set_new(object, "samples", json_quantity((double)series->sample_count));
    if (analysis->by_step)
        json_object_set_new(object, "axis", json_text("steps"));
    json_object_set_new(object, "duration_seconds", json_quantity(series->duration_seconds));
    json_object_set_new(object, "last_bytes", json_quantity(series->last_bytes));
    json_object_set_new(object, "limit_bytes", json_quantity(series->verdict.limit_bytes));
    json_set_verdict(object, &series->verdict);
    for (size_t i = 0; i < series->episodes.count; i++)
        json_array_append_new(episodes, episode_json(&series->episodes.items[i]));
    json_object_set_new(object, "episodes", episodes);
    if (series->episodes_dropped)
        json_object_set_new(object, "episodes_dropped",
                            json_quantity((double)series->episodes_dropped));
    return object;
}

int analysis_print_json(FILE *out, const struct analysis *analysis)
{
    json_t *list = json_array();

    for (size_t i = 0; i < analysis->series_count; i++)
        json_array_append_new(list, series_json(analysis, &analysis->series[i]));
    return json_print_line(
        out, json_pack(analysis->by_step ? "{so ss}" : "{so}", "series", list, "axis", "steps"));
}
