#include "growth/lookalike.h"

#include "base/macros.h"

#define TOOTH_MARGIN        1.5  /* How far a rise must outlast or outgrow a tooth */
#define TOOTH_SLOWER        3    /* Or how much slower it must be */
#define LONE_TOOTH_SPANS    48   /* A longer tooth counts only once it has come twice */
#define MAX_WARM_UP_SECONDS 1800 /* Unless the minimum span is longer still */
#define CALM_MARGIN         3    /* A brief rise, over any fall in the calm before it */
#define EARLY_WARM_UPS      3    /* A rise that begins in the warm-up lasts this many of them */
#define EARLY_MARGIN        0.1  /* Unless it is so straight that its rate is known this well */

void teeth_note_rise(struct teeth *teeth, const struct line *line)
{
    struct tooth *rising = &teeth->rising;
    double start = line_start_seconds(line);

    if (line->end_seconds < teeth->fall_seconds)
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

void teeth_note_level(struct teeth *teeth, const struct scale *finest)
{
    struct tooth *rising = &teeth->rising;
    const struct point *last = scale_last(finest, 2);

    if (rising->height_bytes > 0 &&
        MAX(last[0].bytes, last[1].bytes) < rising->base_bytes + rising->height_bytes / 2) {
        teeth->repeated = 2 * length_seconds(&teeth->given_back) > length_seconds(rising);
        teeth->given_back = *rising;
        teeth->fall_seconds = last[1].seconds;
        rising->height_bytes = 0;
    }
}

bool teeth_explain(const struct teeth *teeth, const struct detector_options *options,
                   const struct line *line)
{
    const struct tooth *tooth = &teeth->given_back;
    double seconds = length_seconds(tooth);

    /* One long rise and one drop may as well be a leak and a restart. */
    if (!teeth->repeated && seconds > LONE_TOOTH_SPANS * options->min_span_seconds)
        return false;
    return line->span_seconds < TOOTH_MARGIN * seconds &&
           line_rise_bytes(line) < TOOTH_MARGIN * tooth->height_bytes &&
           line->bytes_per_second * seconds > tooth->height_bytes / TOOTH_SLOWER;
}

/*
 * Jobs take many minutes to warm up whatever the options are, but someone who asks about a span of
 * under a minute is looking on, and wants an answer now. So n minutes allow n times n.
 */
double warm_up_seconds(const struct detector_options *options)
{
    double span = options->min_span_seconds;

    return MAX(span, MIN(span * span / 60, MAX_WARM_UP_SECONDS));
}

static bool follows_calm(const struct past *past, const struct line *line, double seconds)
{
    double start = line_start_seconds(line);
    const struct point *before = past_at(past, start - seconds);

    return before &&
           line_at(line, start) - before->bytes <=
               line->bytes_per_second * (start - before->seconds) / 2 &&
           CALM_MARGIN * past_fall_bytes(past, start - seconds) <= line_rise_bytes(line);
}

bool warm_up_explains(const struct detector_options *options, const struct past *past,
                      const struct line *line)
{
    double warm_up = warm_up_seconds(options);

    if (warm_up <= options->min_span_seconds)
        return false;
    if (line->span_seconds < warm_up)
        return line_rise_bytes(line) * line->span_seconds < options->min_growth_bytes * warm_up ||
               !follows_calm(past, line, warm_up);
    return line_start_seconds(line) < warm_up && line->span_seconds < EARLY_WARM_UPS * warm_up &&
           line->margin_bytes_per_second > EARLY_MARGIN * line->bytes_per_second;
}
