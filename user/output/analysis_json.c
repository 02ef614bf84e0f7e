#include "output/analysis.h"
#include "output/json.h"

static json_t *episode_json(const struct growth_episode *episode)
{
    return json_pack("{so so so so}", "detected_seconds", json_quantity(episode->detected_seconds),
                     "since_seconds", json_quantity(episode->since_seconds), "ended_seconds",
                     json_quantity(episode->ended_seconds), "rate_bytes_per_second",
                     json_quantity(episode->rate_bytes_per_second));
}

static json_t *warning_json(const struct warning *warning)
{
    return json_pack("{so so so sb}", "detected_seconds", json_quantity(warning->detected_seconds),
                     "ended_seconds", json_quantity(warning->ended_seconds), "seconds_to_limit",
                     json_quantity(warning->seconds_to_limit), "full", warning->became_full);
}

static json_t *series_json(const struct analysis *analysis, const struct series_analysis *series)
{
    json_t *object = json_object();
    json_t *episodes = json_array();
    json_t *warnings = json_array();

    json_set_text(object, "name", series->name);
    if (*series->command)
        json_set_text(object, "command", series->command);
    json_set_quantity(object, "samples", (double)series->sample_count);
    if (analysis->by_step)
        json_set_text(object, "axis", "steps");
    json_set_quantity(object, "duration_seconds", series->duration_seconds);
    json_set_quantity(object, "last_bytes", series->last_bytes);
    json_set_quantity(object, "limit_bytes", series->verdict.limit_bytes);
    json_set_verdict(object, &series->verdict);
    ARRAY_EACH(episode, &series->episodes)
        json_array_append_new(episodes, episode_json(episode));
    json_object_set_new(object, "episodes", episodes);
    if (series->episodes_dropped)
        json_set_quantity(object, "episodes_dropped", (double)series->episodes_dropped);
    ARRAY_EACH(warning, &series->warnings)
        json_array_append_new(warnings, warning_json(warning));
    json_object_set_new(object, "warnings", warnings);
    if (series->warnings_dropped)
        json_set_quantity(object, "warnings_dropped", (double)series->warnings_dropped);
    return object;
}

int analysis_print_json(FILE *out, const struct analysis *analysis)
{
    json_t *list = json_array();

    ARRAY_EACH(series, &analysis->series)
        json_array_append_new(list, series_json(analysis, series));
    return json_print_line(
        out, json_pack(analysis->by_step ? "{so ss}" : "{so}", "series", list, "axis", "steps"));
}
