#include "growth/vetoes.h"

void sawtooth_note_rise(struct sawtooth *sawtooth, const struct line *line)
{
    struct tooth *rising = &sawtooth->rising;
    double start = line_start_seconds(line);

    if (line->end_seconds < sawtooth->fall_seconds)
        return;
    if (rising->height_bytes <= 0 || start > rising->end_seconds) {
        rising->start_seconds = start;
        rising->base_bytes = line_at(line, start);
    } else if (line->end_seconds < rising->end_seconds) {
        return;
    }
    rising->end_seconds = line->end_seconds;
    rising->height_bytes = line->end_bytes - rising->base_bytes;
}

static double length_seconds(const struct tooth *tooth)
{
    return tooth->end_seconds - tooth->start_seconds;
}

void sawtooth_note_level(struct sawtooth *sawtooth, const struct scale *finest)
{
    struct tooth *rising = &sawtooth->rising;
    const struct point *last = scale_last(finest, 2);

    if (rising->height_bytes > 0 &&
        MAX(last[0].bytes, last[1].bytes) < rising->base_bytes + rising->height_bytes / 2) {
        sawtooth->repeated = 2 * length_seconds(&sawtooth->fallen) > length_seconds(rising);
        sawtooth->fallen = *rising;
        sawtooth->fall_seconds = last[1].seconds;
        rising->height_bytes = 0;
    }
}

bool sawtooth_explains(const struct sawtooth *sawtooth, const struct detector_options *options,
                       const struct line *line)
{
    const struct tooth *tooth = &sawtooth->fallen;
    double seconds = length_seconds(tooth);

    if (!sawtooth->repeated && seconds > LONE_TOOTH_SPANS * options->min_span_seconds)
        return false;
    return line->span_seconds < TOOTH_MARGIN * seconds &&
           line_rise_bytes(line) < TOOTH_MARGIN * tooth->height_bytes &&
           line->bytes_per_second * seconds > tooth->height_bytes / TOOTH_SLOWER;
}

static bool follows_calm(const struct level_history *history, const struct line *line,
                         double seconds)
{
    double start = line_start_seconds(line);
    const struct point *before = level_history_at(history, start - seconds);

    return before &&
           line_at(line, start) - before->bytes <=
               line->bytes_per_second * (start - before->seconds) / 2 &&
           CALM_MARGIN * level_history_fall_bytes(history, start - seconds) <=
               line_rise_bytes(line);
}

bool warm_up_explains(const struct detector_options *options, const struct level_history *history,
                      const struct line *line)
{
    double warm_up = warm_up_seconds(options);

    if (warm_up <= options->min_span_seconds)
        return false;
    if (line->span_seconds < warm_up)
        return line_rise_bytes(line) * line->span_seconds < options->min_growth_bytes * warm_up ||
               !follows_calm(history, line, warm_up);
    return line_start_seconds(line) < warm_up && line->span_seconds < EARLY_WARM_UPS * warm_up &&
           line->margin_bytes_per_second > EARLY_MARGIN * line->bytes_per_second;
}
