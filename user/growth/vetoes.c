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

bool hidden_fall_explains(const struct level_history *history, const struct line *line)
{
    double start = line_start_seconds(line);
    size_t count, gaps = 0, climbs = 0;
    const struct scale *scale =
        level_history_reach_back(history, MAX(start - line->span_seconds / 2, 0), &count);

    if (!scale)
        return false;

    const struct point *points = scale_last(scale, count);
    /* That scale is coarser than the line's, and has averaged some of each fall away. */
    const struct scale *finer = scale > history->scales ? scale - 1 : scale;
    double fall = MAX(scale_usual_fall_bytes(scale), scale_usual_fall_bytes(finer));

    for (size_t i = 1; i < count && points[i].seconds < start; i++, gaps++)
        climbs += points[i].bytes - points[i - 1].bytes >
                  line->bytes_per_second * (points[i].seconds - points[i - 1].seconds) / 2;
    return gaps > 0 && 2 * climbs >= gaps && line_rise_bytes(line) < CALM_MARGIN * fall;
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

static double age_seconds(const struct level_history *history, const struct line *line)
{
    return history->now_seconds - line_onset_seconds(line, history);
}

bool warm_up_explains(const struct detector_options *options, const struct level_history *history,
                      const struct line *line)
{
    double warm_up = warm_up_seconds(options);

    if (warm_up <= options->min_span_seconds)
        return false;
    if (line->span_seconds < warm_up)
        return line_rise_bytes(line) * line->span_seconds < options->min_growth_bytes * warm_up ||
               age_seconds(history, line) < BRIEF_WARM_UPS * warm_up ||
               !follows_calm(history, line, warm_up);
    return line_start_seconds(line) < warm_up && line->span_seconds < EARLY_WARM_UPS * warm_up &&
           !line_is_within(line, STRAIGHT_MARGIN);
}

bool recovery_explains(const struct detector_options *options, const struct level_history *history,
                       const struct line *line)
{
    double warm_up = warm_up_seconds(options);
    double age = age_seconds(history, line);
    double onset = history->now_seconds - age;

    if (age >= RECOVERY_MARGIN * warm_up &&
        line->bytes_per_second * age >= RECOVERY_MARGIN * options->min_growth_bytes)
        return false;

    size_t count;
    const struct scale *scale =
        level_history_reach_back(history, MAX(onset - MAX(warm_up, age / 2), onset / 2), &count);
    /* Its points each cover --min-span or more. */
    bool is_coarse = scale && 1 << (scale - history->scales) >= LINE_MIN_POINTS;

    for (; scale && count > 0 && scale_last(scale, count)->seconds < onset; count--) {
        const struct point *point = scale_last(scale, count);

        /* A fine point's level may be a spike, and a coarse point's floor may be after the drop. */
        if ((is_coarse ? point->bytes : point->floor_bytes) > line->end_bytes)
            return true;
    }
    return false;
}
