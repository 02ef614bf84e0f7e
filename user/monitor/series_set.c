#include "monitor/series_set.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#include "base/text.h"

#define PIECE_SIZE (DEVICE_SIZE + 32)

/* A verdict outlives a hiccup of its source by this many intervals, and is then unknown. */
#define STALE_INTERVALS 12

/* The key of the samples in saved state. Earlier releases wrote it, so it cannot change. */
#define SAMPLES_PIECE "trail"

static char *piece_of(char out[PIECE_SIZE], const struct series *series, const char *part)
{
    return text_format(out, PIECE_SIZE, "%s %s %s", part,
                       series->view.is_from_pool ? "reserved"
                                                 : signal_names[series->view.verdict.signal],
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
        if (series->peaks && signal_is_level(series->view.verdict.signal))
            series_set_save_piece(set, tick, table, piece_of(piece, series, "peaks"), series->peaks,
                                  sizeof(*series->peaks));
        if (series->exact_peaks)
            series_set_save_piece(set, tick, table, piece_of(piece, series, "exact peaks"),
                                  series->exact_peaks, sizeof(*series->exact_peaks));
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
    free(series->pool);
    free(series->exact_peaks);
    free(series);
}

struct series *series_set_find(const struct series_set *set, enum signal signal, const char *device)
{
    FOR_EACH_SERIES(series, set)
        if (series->view.verdict.signal == signal && strcmp(series->view.device, device) == 0)
            return series;
    return NULL;
}

static struct series *series_add(struct series_set *set, enum signal signal, const char *device,
                                 bool is_from_pool)
{
    char piece[PIECE_SIZE];
    struct series *series = calloc(1, sizeof(*series));

    if (!series)
        return NULL;
    series->view.verdict = verdict_from_trend(signal, trend_without_growth(STATE_UNKNOWN));
    series->view.device_used_bytes = series->view.reserved_bytes = NAN;
    series->view.is_from_pool = is_from_pool;
    text_copy(series->view.device, sizeof(series->view.device), device);
    series->detector = detector_new(&set->options->detector);
    if (signal == SIGNAL_DEVICE_POOL)
        series->pool = calloc(1, sizeof(*series->pool));
    if (!series->detector || (signal == SIGNAL_DEVICE_POOL && !series->pool)) {
        series_free(series);
        return NULL;
    }
    if (set->is_job && signal_is_level(signal))
        series->recent = calloc(1, sizeof(*series->recent));
    if (set->is_job && signal != SIGNAL_UVM_MAPPED)
        series->peaks = series_set_new_peaks(set, piece_of(piece, series, "peaks"));
    if (set->is_job && signal == SIGNAL_DEVICE_POOL)
        series->exact_peaks = series_set_new_peaks(set, piece_of(piece, series, "exact peaks"));
    /* A new run's ledgers start from nothing, so their series cannot carry on. */
    if (*set->inherited && signal_is_level(signal))
        restore(set, series);
    LL_APPEND(set->host, series);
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
    set->lead = series_add(set, SIGNAL_HOST, "", false);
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
    if (set)
        detector_free(set->mapped_once);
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
                                                         signal_is_on_device(verdict->signal)}));
}

static struct series *observe(struct series_set *set, const struct tick *tick, enum signal signal,
                              const char *device, double bytes)
{
    struct series *series =
        series_set_find(set, signal, device) ?: series_add(set, signal, device, false);

    if (series)
        judge(set, series, tick, bytes);
    return series;
}

/* With no figure from NVML, what the pool has reserved stands in. The two are never mixed. */
static void observe_device(struct series_set *set, const struct tick *tick,
                           const struct gpu_use *gpu)
{
    struct series *series = series_set_find(set, SIGNAL_DEVICE, gpu->device);
    struct limit limit = gpu->limit;

    if (series && series->view.is_from_pool == gpu->listed)
        return; /* It is dropped or held below, like any that was not observed */
    if (!series && !(series = series_add(set, SIGNAL_DEVICE, gpu->device, !gpu->listed)))
        return;
    judge(set, series, tick, gpu->listed ? gpu->bytes : gpu->pool.reserved_bytes);
    series->view.device_used_bytes = gpu->device_used_bytes;
    /* A pool that fills the GPU with blocks that it can give back is in no danger. */
    if (!isnan(gpu->pool.releasable_bytes))
        series->releasable_bytes = gpu->pool.releasable_bytes;
    limit.headroom_bytes += series->releasable_bytes;
    series_forecast(series, tick, limit, 0);
}

/*
 * Samples fall anywhere in a step, so their highest creeps up by chance alone. The allocator's own
 * peak is exact. Samples count only for growth that an earlier, higher peak would hide.
 */
static void judge_exact_peak(struct series *series, const struct tick *tick, double peak_bytes)
{
    struct verdict *verdict = &series->view.verdict;
    struct risk exact =
        risk_add(series->exact_peaks,
                 (struct risk_sample){tick->seconds, peak_bytes, verdict->limit_bytes, true});

    /* That peak stays where it is after the tensors have gone. */
    if (exact.level == RISK_FULL)
        return;
    if (!verdict_is_growing(verdict) || exact.level >= verdict->risk.level) {
        verdict->seconds_to_limit = trend_seconds_to_limit(&verdict->trend, verdict->limit_bytes);
        verdict_set_risk(verdict, exact);
    }
}

/* Tensors can have all of the pool, and what is free on the GPU. */
static void observe_pool(struct series_set *set, const struct tick *tick, const struct gpu_use *gpu)
{
    const struct series *device = series_set_find(set, SIGNAL_DEVICE, gpu->device);
    struct series *series =
        observe(set, tick, SIGNAL_DEVICE_POOL, gpu->device, gpu->pool.allocated_bytes);
    double spare_bytes = gpu->pool.reserved_bytes - gpu->pool.allocated_bytes;

    if (!series)
        return;
    series->view.reserved_bytes = gpu->pool.reserved_bytes;
    pool_history_add(series->pool, tick->seconds, gpu->pool,
                     device && verdict_is_alarm(&device->view.verdict));
    series_forecast(series, tick,
                    (struct limit){gpu->limit.kind, NAN, gpu->limit.headroom_bytes + spare_bytes},
                    0);
    if (series->exact_peaks && !series->is_stale)
        judge_exact_peak(series, tick, gpu->pool.peak_bytes);
}

static void observe_gpus(struct series_set *set, const struct tick *tick,
                         const struct gpu_usage *gpus)
{
    size_t mapped_gpus = 0;

    for (const struct gpu_use *gpu = gpus->gpus; gpu < gpus->gpus + gpus->count; gpu++) {
        if (gpu->listed || (gpu->has_pool && !gpu->pool_is_listed_elsewhere))
            observe_device(set, tick, gpu);
        if (gpu->has_pool)
            observe_pool(set, tick, gpu);
        if (!isnan(gpu->mapped_bytes))
            mapped_gpus +=
                observe(set, tick, SIGNAL_UVM_MAPPED, gpu->device, gpu->mapped_bytes) != NULL;
    }
    if (gpus->has_ledger)
        observe(set, tick, SIGNAL_UVM_MANAGED, "", gpus->totals.uvm_managed_bytes);
    if (mapped_gpus > 1 && !set->mapped_once)
        set->mapped_once = detector_new(&set->options->detector);
    if (set->mapped_once && !isnan(gpus->totals.uvm_mapped_bytes))
        detector_add(set->mapped_once, tick->seconds, gpus->totals.uvm_mapped_bytes);
}

/* A GPU that is missing from a full report has been let go. Otherwise we just don't know. */
static bool is_only_unknown(const struct series *series, const struct gpu_usage *gpus)
{
    if (series->view.is_from_pool || series->view.verdict.signal == SIGNAL_DEVICE_POOL)
        return gpus->totals.pool_unknown == POOL_NO_ANSWER;
    return series->view.verdict.signal == SIGNAL_DEVICE && gpus->report_incomplete;
}

void series_set_observe(struct series_set *set, const struct tick *tick,
                        const struct host_memory *host, const struct gpu_usage *gpus)
{
    set->usage = gpus->totals;
    set->usage.host = *host;
    set->missed_release = gpus->missed_release;
    set->lead = set->host;
    judge(set, set->host, tick, footprint_bytes(host));
    observe_gpus(set, tick, gpus);
    for (struct series **link = &set->host->next; *link;) {
        struct series *series = *link;

        if (series->observed_tick != tick->number && is_only_unknown(series, gpus)) {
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
