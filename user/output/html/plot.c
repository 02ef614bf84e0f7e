#include "output/html/plot.h"

#include <math.h>

#include "base/text.h"
#include "base/units.h"

enum { WIDTH = 500, HEIGHT = 210, LEFT = 60, RIGHT = WIDTH - 16, TOP = 14, BOTTOM = HEIGHT - 22 };

#define MIN_RANGE_BYTES (16 * MIB) /* So that jitter looks flat */

struct axes {
    double first_seconds;
    double span_seconds;
    double low_bytes;
    double high_bytes;
    double ahead_seconds; /* How far the forecast goes; 0 for none */
};

static double x_of(const struct axes *axes, double seconds)
{
    return LEFT +
           (RIGHT - LEFT) * fmin(fmax((seconds - axes->first_seconds) / axes->span_seconds, 0), 1);
}

static double y_of(const struct axes *axes, double bytes)
{
    return BOTTOM -
           (BOTTOM - TOP) * (bytes - axes->low_bytes) / (axes->high_bytes - axes->low_bytes);
}

static double forecast_bytes(const struct plot *plot, double ahead_seconds)
{
    return plot->bytes[plot->count - 1] + verdict_rate(plot->verdict) * ahead_seconds;
}

static struct axes axes_for(const struct plot *plot)
{
    const struct verdict *verdict = plot->verdict;
    double last_seconds =
        fmax(plot->seconds[plot->count - 1], plot->ending ? plot->ended_seconds : 0);
    double recorded_seconds = fmax(last_seconds - plot->seconds[0], 1e-3);
    struct axes axes = {plot->seconds[0], recorded_seconds, INFINITY, 0, 0};

    for (size_t i = 0; i < plot->count; i++) {
        axes.low_bytes = fmin(axes.low_bytes, plot->bytes[i]);
        axes.high_bytes = fmax(axes.high_bytes, plot->bytes[i]);
    }
    for (const struct plot_part *part = plot->parts; part < plot->parts + plot->part_count;
         part++) {
        for (size_t i = 0; i < part->samples->count; i++) {
            axes.low_bytes = fmin(axes.low_bytes, part->samples->bytes[i]);
            axes.high_bytes = fmax(axes.high_bytes, part->samples->bytes[i]);
        }
    }
    /* A limit that is far off would squeeze the record into a corner. */
    if (verdict && !plot->is_over && verdict_rate(verdict) > 0) {
        bool near = verdict->seconds_to_limit <= 2 * recorded_seconds;

        axes.ahead_seconds = near ? verdict->seconds_to_limit : recorded_seconds / 3;
        axes.span_seconds += axes.ahead_seconds;
        axes.high_bytes = fmax(axes.high_bytes, forecast_bytes(plot, axes.ahead_seconds));
    }
    if (verdict && verdict->limit_bytes <= (plot->warning_count ? 4 : 1.5) * axes.high_bytes)
        axes.high_bytes = fmax(axes.high_bytes, verdict->limit_bytes);

    double margin =
        fmax(axes.high_bytes - axes.low_bytes, fmax(MIN_RANGE_BYTES, axes.high_bytes / 50));

    axes.low_bytes = fmax(axes.low_bytes - margin / 10, 0);
    axes.high_bytes = fmax(axes.high_bytes, axes.low_bytes + margin) + margin / 20;
    return axes;
}

static void write_line(FILE *out, const char *style, double x1, double y1, double x2, double y2)
{
    fprintf(out, "<path class=%s d=\"M%.1f %.1fL%.1f %.1f\"/>\n", style, x1, y1, x2, y2);
}

/* In one unit along the whole axis, small enough to tell the ticks apart. */
static struct quantity format_tick(double seconds, double span_seconds)
{
    bool in_hours = span_seconds >= 6 * 3600;
    bool in_minutes = span_seconds >= 6 * 60;
    struct quantity out;

    text_format(out.text, sizeof(out.text), "%.0f %s",
                seconds / (in_hours     ? 3600
                           : in_minutes ? 60
                                        : 1),
                in_hours     ? "h"
                : in_minutes ? "min"
                             : "s");
    return out;
}

static void write_axes(FILE *out, const struct plot *plot, const struct axes *axes)
{
    static const char *const anchors[] = {"start", "middle", "middle", "end"};

    for (int i = 0; i <= 3; i++) {
        double bytes = axes->low_bytes + (axes->high_bytes - axes->low_bytes) * i / 3;
        double seconds = axes->span_seconds * i / 3;

        write_line(out, "grid", LEFT, y_of(axes, bytes), RIGHT, y_of(axes, bytes));
        fprintf(out, "<text x=%d y=%.1f text-anchor=end>%s</text>\n", LEFT - 6,
                y_of(axes, bytes) + 4, format_bytes(bytes).text);
        fprintf(out, "<text x=%.1f y=%d text-anchor=%s>%s%s</text>\n",
                x_of(axes, axes->first_seconds + seconds), HEIGHT - 6, anchors[i],
                plot->by_step ? "step " : "",
                (plot->by_step ? format_count(seconds) : format_tick(seconds, axes->span_seconds))
                    .text);
    }
}

static void write_outlook(FILE *out, const struct plot *plot, const struct axes *axes)
{
    double now = plot->seconds[plot->count - 1];
    double limit_bytes = plot->verdict->limit_bytes;

    if (axes->ahead_seconds > 0)
        write_line(out, "forecast", x_of(axes, now), y_of(axes, forecast_bytes(plot, 0)), RIGHT,
                   y_of(axes, forecast_bytes(plot, axes->ahead_seconds)));
    if (limit_bytes >= axes->low_bytes && limit_bytes <= axes->high_bytes) {
        write_line(out, "limit", LEFT, y_of(axes, limit_bytes), RIGHT, y_of(axes, limit_bytes));
        fprintf(out, "<text class=mark x=%d y=%.1f>limit, %s</text>\n", LEFT + 4,
                y_of(axes, limit_bytes) - 4, format_bytes(limit_bytes).text);
    } else if (limit_bytes > axes->high_bytes) {
        fprintf(out, "<text x=%d y=%d>the limit, %s, is far above</text>\n", LEFT + 4, TOP - 4,
                format_bytes(limit_bytes).text);
    }
}

/* A label beside a moment, on the side that has room. */
static void write_moment(FILE *out, const struct axes *axes, const char *style, const char *label,
                         double seconds, int y)
{
    double x = x_of(axes, seconds);
    bool is_late = x > RIGHT - 60;

    write_line(out, style, x, TOP, x, BOTTOM);
    fprintf(out, "<text class=mark x=%.1f y=%d text-anchor=%s>%s</text>\n", x + (is_late ? -4 : 4),
            y, is_late ? "end" : "start", label);
}

static void write_points(FILE *out, const struct axes *axes, const char *style,
                         const double *seconds, const double *bytes, size_t count)
{
    fprintf(out, "<polyline class=\"%s\" points=\"", style);
    for (size_t i = 0; i < count; i++)
        if (seconds[i] >= axes->first_seconds)
            fprintf(out, "%.1f,%.1f ", x_of(axes, seconds[i]), y_of(axes, bytes[i]));
    fputs("\"/>\n", out);
}

static void write_legend(struct page *page, const struct plot *plot)
{
    char tag[32];

    fputs("<div class=legend><span class=whole>the whole job</span>\n", page->out);
    for (size_t i = 0; i < plot->part_count; i++)
        page_element(page, text_format(tag, sizeof(tag), "span class=c%zu", i), "pid %s",
                     plot->parts[i].label);
    fputs("</div>\n", page->out);
}

static void write_caption(struct page *page, const struct plot *plot)
{
    fputs("<figcaption>", page->out);
    page_text(page, plot->title);
    if (plot->verdict) {
        const struct trend *trend = &plot->verdict->trend;
        bool is_at_risk = verdict_is_at_risk(plot->verdict);

        if (trend->state == STATE_GROWING)
            fprintf(page->out, " <span class=growing>growing by %s%s</span>",
                    (plot->by_step ? format_bytes : format_rate)(trend->rate_bytes_per_second).text,
                    plot->by_step ? " a step" : "");
        if (is_at_risk || trend->state == STATE_STEADY || (!trend->state && !plot->is_over))
            fprintf(page->out, "%s <span class=%s>%s</span>",
                    trend->state == STATE_GROWING ? "," : "",
                    state_names[is_at_risk ? STATE_GROWING : trend->state],
                    verdict_word(plot->verdict));
    }
    fputs("</figcaption>\n", page->out);
}

/* A stretch of time, which lasts to the end if `to_seconds` is NAN. */
static void write_band(FILE *out, const struct plot *plot, const struct axes *axes,
                       const char *style, const char *title, double from_seconds, double to_seconds)
{
    double from = x_of(axes, from_seconds);
    double to = x_of(axes, fmin(to_seconds, plot->ending ? plot->ended_seconds
                                                         : plot->seconds[plot->count - 1]));

    fprintf(out, "<rect class=%s x=%.1f y=%d width=%.1f height=%d><title>%s</title></rect>\n",
            style, from, TOP, fmax(to - from, 0), BOTTOM - TOP, title);
}

void plot_write(struct page *page, const struct plot *plot)
{
    FILE *out = page->out;

    if (!plot->count)
        return;

    struct axes axes = axes_for(plot);

    fputs("<figure>", out);
    write_caption(page, plot);
    fprintf(out, "<svg viewBox=\"0 0 %d %d\" role=img aria-label=\"Memory over time\">\n", WIDTH,
            HEIGHT);
    write_axes(out, plot, &axes);
    for (size_t i = 0; i < plot->episode_count; i++)
        write_band(out, plot, &axes, "episode", "Growing", plot->episodes[i].since_seconds,
                   plot->episodes[i].ended_seconds);
    for (size_t i = 0; i < plot->warning_count; i++)
        write_band(out, plot, &axes, "warning", "At risk", plot->warnings[i].detected_seconds,
                   plot->warnings[i].ended_seconds);
    for (size_t i = 0; i < plot->part_count; i++) {
        const struct sample_buffer *samples = plot->parts[i].samples;
        char style[32];

        write_points(out, &axes, text_format(style, sizeof(style), "process c%zu", i),
                     samples->seconds, samples->bytes, samples->count);
    }
    write_points(out, &axes, "series", plot->seconds, plot->bytes, plot->count);
    if (plot->warning_count)
        write_moment(out, &axes, "warned", "warned",
                     plot->warnings[plot->warning_count - 1].detected_seconds, BOTTOM - 18);
    if (plot->ending)
        write_moment(out, &axes, "death", plot->ending, plot->ended_seconds, BOTTOM - 5);
    if (plot->verdict)
        write_outlook(out, plot, &axes);
    fputs("</svg>", out);
    if (plot->part_count)
        write_legend(page, plot);
    fputs("</figure>\n", out);
}
