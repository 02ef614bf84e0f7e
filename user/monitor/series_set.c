#include "monitor/series_set.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

#define PIECE_SIZE (DEVICE_SIZE + 32)

/* A verdict outlives a hiccup of its source by this many intervals, and is then unknown. */
#define STALE_INTERVALS 12

/* The key of the samples in saved state. Earlier releases wrote it, so it cannot change. */
#define SAMPLES_PIECE "trail"

static char *piece_of(char out[PIECE_SIZE], const struct series *series, const char *part)
{
    return text_format(out, PIECE_SIZE, "%s %s %s", part, signal_names[series->view.verdict.signal],
                       series->view.device);
}

static const struct saved *find_inherited(const struct series_set *set, const char *piece)
{
    char key[SERIES_KEY_SIZE + PIECE_SIZE];
    const struct saved *saved =
        saved_get(*set->inherited, text_format(key, sizeof(key), "%s %s", set->key, piece));

    return saved && saved->boot_seconds >= set->start_boot_seconds ? saved : NULL;
}

bool series_set_restore_piece(const struct series_set *set, const char *piece, void *data,
                              size_t size)
{
    const struct saved *saved = find_inherited(set, piece);

    return saved && saved->size == size && memcpy(data, saved->data, size);
}

struct risk_history *series_set_new_peaks(const struct series_set *set, const char *piece)
{
    struct risk_history *peaks = calloc(1, sizeof(*peaks));
    const struct saved *saved = find_inherited(set, piece);

    if (peaks && saved)
        risk_restore(peaks, saved->data, saved->size);
    return peaks;
}

bool series_set_is_inherited(struct saved *inherited, const char *key)
{
    struct series_set namesake = {.inherited = &inherited};

    text_copy(namesake.key, sizeof(namesake.key), key);
    return find_inherited(&namesake, "detector host ");
}

void series_set_save_piece(const struct series_set *set, const struct tick *tick,
                           struct saved **table, const char *piece, const void *data, size_t size)
{
    char key[SERIES_KEY_SIZE + PIECE_SIZE];

    saved_put(table, text_format(key, sizeof(key), "%s %s", set->key, piece), tick->boot_seconds,
              data, size);
}

void series_set_save(const struct series_set *set, const struct tick *tick, struct saved **table)
{
    FOR_EACH_SERIES(series, set) {
        char piece[PIECE_SIZE];
        size_t size;
        const void *state = detector_save(series->detector, &size);

        series_set_save_piece(set, tick, table, piece_of(piece, series, "detector"), state, size);
        series_set_save_piece(set, tick, table, piece_of(piece, series, SAMPLES_PIECE),
                              &series->samples, sizeof(series->samples));
        if (series->peaks && series->view.verdict.signal <= SIGNAL_DEVICE)
            series_set_save_piece(set, tick, table, piece_of(piece, series, "peaks"), series->peaks,
                                  sizeof(*series->peaks));
    }
}

static void restore(const struct series_set *set, struct series *series)
{
    char piece[PIECE_SIZE];
    const struct saved *state = find_inherited(set, piece_of(piece, series, "detector"));

    if (state)
        detector_restore(series->detector, state->data, state->size);
    series_set_restore_piece(set, piece_of(piece, series, SAMPLES_PIECE), &series->samples,
                             sizeof(series->samples));
    if (series->samples.count > BUFFERED_SAMPLES || series->samples.halvings > 31)
        series->samples = (struct sample_buffer){0};
}

static void series_free(struct series *series)
{
    detector_free(series->detector);
    free(series->recent);
    free(series->peaks);
    free(series);
}

static struct series *series_for(struct series_set *set, enum signal signal, const char *device)
{
    struct series **link = &set->host;
    char piece[PIECE_SIZE];

    for (; *link; link = &(*link)->next)
        if ((*link)->view.verdict.signal == signal && strcmp((*link)->view.device, device) == 0)
            return *link;

    struct series *series = calloc(1, sizeof(*series));

    if (!series)
        return NULL;
    series->view.verdict = verdict_from_trend(signal, trend_without_growth(STATE_UNKNOWN));
    series->view.device_used_bytes = NAN;
    text_copy(series->view.device, sizeof(series->view.device), device);
    series->detector = detector_new(&set->options->detector);
    if (!series->detector) {
        series_free(series);
        return NULL;
    }
    if (set->is_job && signal <= SIGNAL_DEVICE)
        series->recent = calloc(1, sizeof(*series->recent));
    if (set->is_job && signal != SIGNAL_UVM_MAPPED)
        series->peaks = series_set_new_peaks(set, piece_of(piece, series, "peaks"));
    /* A new run's ledgers start from nothing, so their series cannot carry on. */
    if (*set->inherited && signal <= SIGNAL_DEVICE)
        restore(set, series);
    *link = series;
    return series;
}

struct series_set *series_set_new(const struct monitor_options *options,
                                  struct saved *const *inherited, const char *key,
                                  double start_boot_seconds, bool is_job)
{
    struct series_set *set = calloc(1, sizeof(*set));

    if (!set)
        return NULL;
    set->options = options;
    set->inherited = inherited;
    text_copy(set->key, sizeof(set->key), key);
    set->start_boot_seconds = start_boot_seconds;
    set->is_job = is_job;
    set->lead = series_for(set, SIGNAL_HOST, "");
    if (set->lead)
        return set;
    free(set);
    return NULL;
}

void series_set_free(struct series_set *set)
{
    while (set && set->host) {
        struct series *series = set->host;

        set->host = series->next;
        series_free(series);
    }
    free(set);
}

static void judge(const struct series_set *set, struct series *series, const struct tick *tick,
                  double bytes)
{
    struct series_view *view = &series->view;

    if (!isnan(bytes)) {
        detector_add(series->detector, tick->seconds, bytes);
        sample_buffer_add_thinning(&series->samples, tick->seconds, bytes);
        if (series->recent)
            sample_buffer_add_sliding(series->recent, tick->seconds, bytes);
        series->sampled_seconds = tick->seconds;
    }

    series->is_stale =
        tick->seconds - series->sampled_seconds > STALE_INTERVALS * set->options->interval_seconds;

    series->observed_tick = tick->number;
    view->bytes = bytes;
    view->previous_state = view->verdict.trend.state;
    series->was_at_risk = verdict_is_at_risk(&view->verdict);
    view->verdict = verdict_from_trend(view->verdict.signal,
                                       series->is_stale ? trend_without_growth(STATE_UNKNOWN)
                                                        : detector_trend(series->detector));
}

void series_forecast(struct series *series, const struct tick *tick, struct limit limit,
                     double unseen_bytes)
{
    struct series_view *view = &series->view;
    struct verdict *verdict = &view->verdict;
    double most_bytes = limit.kind == LIMIT_NONE ? NAN : view->bytes + limit.headroom_bytes;

    series->limit = limit;
    view->limit_kind = limit.kind;
    verdict->limit_bytes = limit.bytes > 0 ? limit.bytes : most_bytes;
    verdict->seconds_to_limit = trend_seconds_to_limit(&verdict->trend, most_bytes);
    if (series->peaks && !series->is_stale)
        verdict_set_risk(
            verdict,
            risk_add(series->peaks, (struct risk_sample){tick->seconds, view->bytes + unseen_bytes,
                                                         most_bytes + unseen_bytes,
                                                         verdict->signal == SIGNAL_DEVICE}));
}

static struct series *observe(struct series_set *set, const struct tick *tick, enum signal signal,
                              const char *device, double bytes)
{
    struct series *series = series_for(set, signal, device);

    if (series)
        judge(set, series, tick, bytes);
    return series;
}

static void observe_gpu(struct series_set *set, const struct tick *tick, const struct gpu_use *gpu)
{
    struct series *series =
        gpu->listed ? observe(set, tick, SIGNAL_DEVICE, gpu->device, gpu->bytes) : NULL;

    if (series) {
        series->view.device_used_bytes = gpu->device_used_bytes;
        series_forecast(series, tick, gpu->limit, 0);
    }
    if (!isnan(gpu->mapped_bytes))
        observe(set, tick, SIGNAL_UVM_MAPPED, gpu->device, gpu->mapped_bytes);
}

void series_set_observe(struct series_set *set, const struct tick *tick,
                        const struct host_memory *host, const struct gpu_usage *gpus)
{
    set->usage = gpus->totals;
    set->usage.host = *host;
    set->missed_release = gpus->missed_release;
    set->lead = set->host;
    judge(set, set->host, tick, footprint_bytes(host));
    for (size_t i = 0; i < gpus->count; i++)
        observe_gpu(set, tick, &gpus->gpus[i]);
    if (gpus->has_ledger)
        observe(set, tick, SIGNAL_UVM_MANAGED, "", gpus->totals.uvm_managed_bytes);

    /* A GPU that is missing from a full report has been let go. Otherwise we just don't know. */
    for (struct series **link = &set->host->next; *link;) {
        struct series *series = *link;

        if (series->observed_tick != tick->number && series->view.verdict.signal == SIGNAL_DEVICE &&
            gpus->report_incomplete) {
            judge(set, series, tick, NAN);
            series_forecast(series, tick, series->limit, 0);
        }
        if (series->observed_tick == tick->number) {
            link = &series->next;
        } else {
            *link = series->next;
            series_free(series);
        }
    }
}

/* One leak shows in several signals. They all get its cause, so that it reads as one finding. */
static void correlate(struct series_set *set)
{
    enum cause host_cause = set->host->view.verdict.cause;
    double rate[SIGNAL_COUNT] = {0};
    double fastest[SIGNAL_COUNT] = {0}; /* On any one GPU */

    FOR_EACH_SERIES(series, set) {
        const struct verdict *verdict = &series->view.verdict;

        if (verdict_rate(verdict) > 0) {
            rate[verdict->signal] += verdict_rate(verdict);
            fastest[verdict->signal] = fmax(fastest[verdict->signal], verdict_rate(verdict));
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

    FOR_EACH_SERIES(series, set) {
        struct verdict *verdict = &series->view.verdict;

        if (!verdict_is_alarm(verdict))
            continue;
        verdict->cause = causes[verdict->signal];
        if (verdict->signal == SIGNAL_UVM_MAPPED && verdict->cause == CAUSE_NONE &&
            set->missed_release)
            verdict->trend = trend_without_growth(STATE_UNKNOWN);
    }
}

/* One that is at risk; then the one that reaches its limit first or, with no limit, the fastest. */
static bool leads(const struct series *series, const struct series *lead)
{
    const struct verdict *a = &series->view.verdict;
    const struct verdict *b = &lead->view.verdict;

    if (verdict_is_at_risk(a) != verdict_is_at_risk(b))
        return verdict_is_at_risk(a);
    if (!verdict_is_alarm(a) || !verdict_is_alarm(b))
        return verdict_is_alarm(a);
    if (isnan(a->seconds_to_limit) && isnan(b->seconds_to_limit))
        return a->trend.rate_bytes_per_second > b->trend.rate_bytes_per_second;
    return isnan(b->seconds_to_limit) || a->seconds_to_limit < b->seconds_to_limit;
}

void series_set_conclude(struct series_set *set)
{
    correlate(set);
    FOR_EACH_SERIES(series, set)
        if (leads(series, set->lead))
            set->lead = series;
}

bool series_set_is_alarm(const struct series_set *set)
{
    return set && verdict_is_alarm(&set->lead->view.verdict);
}

bool series_set_has_news(const struct series_set *set)
{
    FOR_EACH_SERIES(series, set)
        if (series->view.previous_state != series->view.verdict.trend.state ||
            series->was_at_risk != verdict_is_at_risk(&series->view.verdict))
            return true;
    return false;
}
