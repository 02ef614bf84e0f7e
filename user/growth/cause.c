#include "growth/cause.h"

#include <math.h>

#include "base/macros.h"

/* A thread's stack and its share of malloc's arenas come to no more than this. */
#define THREAD_BYTES (16 * MIB)

void parts_history_add(struct parts_history *history, const struct parts *parts)
{
    for (int level = 0; level < PARTS_LEVELS && history->count % (1ULL << level) == 0; level++) {
        history->levels[level][1] = history->count ? history->levels[level][0] : *parts;
        history->levels[level][0] = *parts;
    }
    history->count++;
}

/* The cause is the part that makes up at least half of the growth between two moments. */
static struct finding compare(const struct parts *then, const struct parts *now, bool piling_up)
{
#define RISE(field) (now->field - then->field)
    struct finding finding = {
        .cause = CAUSE_ANONYMOUS, .span_seconds = RISE(seconds), .bytes = RISE(footprint_bytes)};
    double half = finding.bytes / 2;
    double copied_bytes = finding.bytes - RISE(shmem_bytes) - RISE(summed_anon_bytes);

    if (RISE(slab_bytes) >= half) {
        finding.cause = CAUSE_KERNEL;
        finding.bytes = RISE(slab_bytes);
    } else if (RISE(shmem_bytes) >= half) {
        finding.cause = CAUSE_SHARED_MEMORY;
        finding.bytes = RISE(shmem_bytes);
        finding.unmapped = RISE(mapped_shmem_bytes) < finding.bytes / 4;
    } else if (piling_up && RISE(processes) >= 1 && RISE(largest_anon_bytes) < half) {
        finding.cause = CAUSE_PROCESSES;
        finding.count_from = then->processes;
        finding.count_to = now->processes;
    } else if (RISE(processes) >= 0 && now->processes > 1 && copied_bytes >= half) {
        finding.cause = CAUSE_COPY_ON_WRITE;
        finding.bytes = copied_bytes;
    } else if (RISE(processes) >= 0 && RISE(threads) >= 2 &&
               finding.bytes <= RISE(threads) * THREAD_BYTES) {
        finding.cause = CAUSE_THREADS;
        finding.count_from = then->threads;
        finding.count_to = now->threads;
    } else if (!isnan(RISE(brk_bytes))) {
        finding.channel = RISE(brk_bytes) >= half ? CHANNEL_BRK : CHANNEL_MMAP;
    }
    return finding;
#undef RISE
}

/* Their number has risen at two moments at least: one new batch of workers is not a pile-up. */
static bool processes_pile_up(const struct parts_history *history, double since_seconds)
{
    double fewest = history->levels[0][0].processes;
    int rises = 0;

    for (int i = 0; i < PARTS_LEVELS * 2; i++) {
        const struct parts *then = &history->levels[i / 2][i % 2];

        if (then->seconds >= since_seconds && then->processes < fewest) {
            fewest = then->processes;
            rises++;
        }
    }
    return rises >= 2;
}

/*
 * Any one earlier moment may have caught a spike, or the end of the warm-up. So each moment since
 * the growth began has a vote, unless it is too recent or too far off the trend to tell anything.
 */
struct finding cause_find(const struct parts_history *history, const struct trend *trend)
{
    const struct parts *now = &history->levels[0][0];
    double span_seconds = now->seconds - trend->since_seconds;
    struct finding oldest[CAUSE_COUNT] = {0};
    unsigned int votes[CAUSE_COUNT] = {0};
    int brk_lead = 0;
    enum cause winner = CAUSE_NONE;
    bool piling_up = processes_pile_up(history, trend->since_seconds);
    double previous_age = 0;

    for (int i = 0; i < PARTS_LEVELS * 2; i++) {
        const struct parts *then = &history->levels[i / 2][i % 2];
        double age = now->seconds - then->seconds;
        double expected_bytes = trend->rate_bytes_per_second * age;
        double bytes = now->footprint_bytes - then->footprint_bytes;

        if (age <= previous_age || age > span_seconds || age < span_seconds / 16)
            continue;
        previous_age = age;
        if (bytes < expected_bytes / 3 || bytes > expected_bytes * 4)
            continue;

        struct finding finding = compare(then, now, piling_up);

        oldest[finding.cause] = finding;
        brk_lead += (finding.channel == CHANNEL_BRK) - (finding.channel == CHANNEL_MMAP);
        if (++votes[finding.cause] >= votes[winner])
            winner = finding.cause;
    }
    if (oldest[winner].channel != CHANNEL_UNKNOWN && brk_lead)
        oldest[winner].channel = brk_lead > 0 ? CHANNEL_BRK : CHANNEL_MMAP;
    return oldest[winner];
}
