#include "monitor/subject.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

#define PIECE_SIZE (DEVICE_SIZE + 32)

/* A verdict outlives a hiccup of its source by this many intervals, and is then unknown. */
#define STALE_INTERVALS 12

static char *piece_of(char out[PIECE_SIZE], const struct series *series, const char *part)
{
    return text_format(out, PIECE_SIZE, "%s %s %s", part, signal_name(series->view.verdict.signal),
                       series->view.device);
}

const struct saved *subject_inherited(const struct subject *subject, const struct tick *tick,
                                      const char *piece)
{
    char key[SUBJECT_KEY_SIZE + PIECE_SIZE];
    const struct saved *saved =
        saved_get(tick->inherited, text_format(key, sizeof(key), "%s %s", subject->key, piece));

    return saved && saved->boot_seconds >= subject->start_boot_seconds ? saved : NULL;
}

bool subject_is_inherited(const struct tick *tick, const char *key)
{
    struct subject namesake = {0};

    text_copy(namesake.key, sizeof(namesake.key), key);
    return subject_inherited(&namesake, tick, "detector host ");
}

void subject_save_piece(const struct subject *subject, const struct tick *tick,
                        struct saved **table, const char *piece, const void *data, size_t size)
{
    char key[SUBJECT_KEY_SIZE + PIECE_SIZE];

    saved_put(table, text_format(key, sizeof(key), "%s %s", subject->key, piece),
              tick->boot_seconds, data, size);
}

void subject_save(const struct subject *subject, const struct tick *tick, struct saved **table)
{
    for (const struct series *series = subject->series; series; series = series->next) {
        char piece[PIECE_SIZE];
        size_t size;
        const void *state = detector_save(series->detector, &size);

        subject_save_piece(subject, tick, table, piece_of(piece, series, "detector"), state, size);
        subject_save_piece(subject, tick, table, piece_of(piece, series, "trail"), &series->samples,
                           sizeof(series->samples));
    }
}

static void restore(const struct subject *subject, const struct tick *tick, struct series *series)
{
    char piece[PIECE_SIZE];
    const struct saved *state =
        subject_inherited(subject, tick, piece_of(piece, series, "detector"));
    const struct saved *samples =
        subject_inherited(subject, tick, piece_of(piece, series, "trail"));

    if (state)
        detector_restore(series->detector, state->data, state->size);
    if (samples && samples->size == sizeof(series->samples))
        memcpy(&series->samples, samples->data, samples->size);
    if (series->samples.count > BUFFERED_SAMPLES || series->samples.halvings > 31)
        series->samples = (struct sample_buffer){0};
}

static void series_free(struct series *series)
{
    detector_free(series->detector);
    free(series->recent);
    free(series);
}

static struct series *series_for(struct subject *subject, const struct tick *tick,
                                 enum signal signal, const char *device)
{
    struct series **link = &subject->series;

    for (; *link; link = &(*link)->next)
        if ((*link)->view.verdict.signal == signal && strcmp((*link)->view.device, device) == 0)
            return *link;

    struct series *series = calloc(1, sizeof(*series));

    if (!series)
        return NULL;
    series->view.verdict = verdict_from_trend(signal, trend_without_growth(STATE_UNKNOWN));
    series->view.device_used_bytes = NAN;
    text_copy(series->view.device, sizeof(series->view.device), device);
    series->detector = detector_new(&tick->options->detector);
    if (!series->detector) {
        series_free(series);
        return NULL;
    }
    if (subject->keeps_recent && signal <= SIGNAL_DEVICE)
        series->recent = calloc(1, sizeof(*series->recent));
    /* A new run's ledgers start from nothing, so their series cannot carry on. */
    if (tick->inherited && signal <= SIGNAL_DEVICE)
        restore(subject, tick, series);
    *link = series;
    return series;
}

struct subject *subject_new(const struct tick *tick, const char *key, double start_boot_seconds,
                            bool keeps_recent)
{
    struct subject *subject = calloc(1, sizeof(*subject));

    if (!subject)
        return NULL;
    text_copy(subject->key, sizeof(subject->key), key);
    subject->start_boot_seconds = start_boot_seconds;
    subject->keeps_recent = keeps_recent;
    subject->lead = series_for(subject, tick, SIGNAL_HOST, "");
    if (subject->lead)
        return subject;
    free(subject);
    return NULL;
}

void subject_free(struct subject *subject)
{
    while (subject && subject->series) {
        struct series *series = subject->series;

        subject->series = series->next;
        series_free(series);
    }
    free(subject);
}

static void judge(struct series *series, const struct tick *tick, double bytes)
{
    struct series_view *view = &series->view;

    if (!isnan(bytes)) {
        detector_add(series->detector, tick->seconds, bytes);
        sample_buffer_add_thinning(&series->samples, tick->seconds, bytes);
        if (series->recent)
            sample_buffer_add_sliding(series->recent, tick->seconds, bytes);
        series->sampled_seconds = tick->seconds;
    }

    bool stale =
        tick->seconds - series->sampled_seconds > STALE_INTERVALS * tick->options->interval_seconds;

    series->observed_tick = tick->number;
    view->bytes = bytes;
    view->previous_state = view->verdict.trend.state;
    view->verdict =
        verdict_from_trend(view->verdict.signal, stale ? trend_without_growth(STATE_UNKNOWN)
                                                       : detector_trend(series->detector));
}

static struct series *observe(struct subject *subject, const struct tick *tick, enum signal signal,
                              const char *device, double bytes)
{
    struct series *series = series_for(subject, tick, signal, device);

    if (series)
        judge(series, tick, bytes);
    return series;
}

static void observe_gpu(struct subject *subject, const struct tick *tick, const struct gpu_use *gpu)
{
    struct series *series =
        gpu->listed ? observe(subject, tick, SIGNAL_DEVICE, gpu->device, gpu->bytes) : NULL;

    if (series) {
        series->view.device_used_bytes = gpu->device_used_bytes;
        series->limit = (struct limit){LIMIT_DEVICE, gpu->device_total_bytes,
                                       gpu->device_total_bytes - gpu->device_used_bytes};
        if (isnan(series->limit.headroom_bytes))
            series->limit.kind = LIMIT_NONE;
    }
    if (!isnan(gpu->mapped_bytes))
        observe(subject, tick, SIGNAL_UVM_MAPPED, gpu->device, gpu->mapped_bytes);
}

void subject_observe(struct subject *subject, const struct tick *tick,
                     const struct host_memory *host, const struct gpu_usage *gpus)
{
    subject->usage = gpus->totals;
    subject->usage.host = *host;
    subject->missed_release = gpus->missed_release;
    subject->lead = subject->series;
    judge(subject->series, tick, footprint_bytes(host));
    for (size_t i = 0; i < gpus->count; i++)
        observe_gpu(subject, tick, &gpus->gpus[i]);
    if (gpus->has_ledger)
        observe(subject, tick, SIGNAL_UVM_MANAGED, "", gpus->totals.uvm_managed_bytes);

    /* A GPU that is missing from a full report has been let go. Otherwise we just don't know. */
    for (struct series **link = &subject->series->next; *link;) {
        struct series *series = *link;

        if (series->observed_tick != tick->number && series->view.verdict.signal == SIGNAL_DEVICE &&
            gpus->report_incomplete)
            judge(series, tick, NAN);
        if (series->observed_tick == tick->number) {
            link = &series->next;
        } else {
            *link = series->next;
            series_free(series);
        }
    }
}

static bool is_growing(const struct series *series)
{
    return series->view.verdict.trend.state == STATE_GROWING;
}

/* One leak shows in several signals. They all get its cause, so that it reads as one finding. */
static void correlate(struct subject *subject)
{
    enum cause host_cause = subject->series->view.verdict.cause;
    double rate[SIGNAL_COUNT] = {0};
    double fastest[SIGNAL_COUNT] = {0}; /* On any one GPU */

    for (const struct series *series = subject->series; series; series = series->next) {
        const struct verdict *verdict = &series->view.verdict;

        if (is_growing(series)) {
            rate[verdict->signal] += verdict->trend.rate_bytes_per_second;
            fastest[verdict->signal] =
                fmax(fastest[verdict->signal], verdict->trend.rate_bytes_per_second);
        }
    }

    double host = rate[SIGNAL_HOST];
    double off_device = rate[SIGNAL_UVM_MAPPED] - rate[SIGNAL_DEVICE];
    /* Pinned pages may be mapped for every GPU, but for none faster than the host grows. */
    bool pinned = host > 0 && off_device >= fmax(host, rate[SIGNAL_DEVICE]) / 2 &&
                  host >= (fastest[SIGNAL_UVM_MAPPED] - fastest[SIGNAL_DEVICE]) / 2;
    bool managed = host > 0 && rate[SIGNAL_UVM_MANAGED] >= host / 2;
    const enum cause causes[SIGNAL_COUNT] = {
        [SIGNAL_HOST] = pinned    ? CAUSE_PINNED
                        : managed ? CAUSE_MANAGED
                                  : host_cause,
        [SIGNAL_DEVICE] = CAUSE_DEVICE,
        [SIGNAL_UVM_MAPPED] = pinned                    ? CAUSE_PINNED
                              : rate[SIGNAL_DEVICE] > 0 ? CAUSE_DEVICE
                                                        : CAUSE_NONE,
        [SIGNAL_UVM_MANAGED] = CAUSE_MANAGED,
    };

    for (struct series *series = subject->series; series; series = series->next) {
        struct verdict *verdict = &series->view.verdict;

        if (!is_growing(series))
            continue;
        verdict->cause = causes[verdict->signal];
        if (verdict->signal == SIGNAL_UVM_MAPPED && verdict->cause == CAUSE_NONE &&
            subject->missed_release)
            verdict->trend = trend_without_growth(STATE_UNKNOWN);
    }
}

/* The one that reaches its limit first or, with no limit, the fastest. */
static bool leads(const struct series *series, const struct series *lead)
{
    const struct verdict *a = &series->view.verdict;
    const struct verdict *b = &lead->view.verdict;

    if (!is_growing(series) || !is_growing(lead))
        return is_growing(series);
    if (isnan(a->seconds_to_limit) && isnan(b->seconds_to_limit))
        return a->trend.rate_bytes_per_second > b->trend.rate_bytes_per_second;
    return isnan(b->seconds_to_limit) || a->seconds_to_limit < b->seconds_to_limit;
}

void subject_conclude(struct subject *subject)
{
    correlate(subject);
    for (struct series *series = subject->series; series; series = series->next) {
        struct series_view *view = &series->view;

        view->limit_kind = series->limit.kind;
        if (series->limit.kind != LIMIT_NONE) {
            view->verdict.limit_bytes = series->limit.bytes;
            view->verdict.seconds_to_limit = trend_seconds_to_limit(
                &view->verdict.trend, view->bytes + series->limit.headroom_bytes);
        }
        if (leads(series, subject->lead))
            subject->lead = series;
    }
}

bool subject_is_growing(const struct subject *subject)
{
    return subject && is_growing(subject->lead);
}

bool subject_has_news(const struct subject *subject)
{
    for (const struct series *series = subject ? subject->series : NULL; series;
         series = series->next)
        if (series->view.previous_state != series->view.verdict.trend.state)
            return true;
    return false;
}
