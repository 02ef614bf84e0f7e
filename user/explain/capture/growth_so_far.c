#include "explain/capture/growth_so_far.h"

#include "explain/capture/slope.h"

#define MIN_RATE        (1.0 * KIB)
#define QUICK_RATE      (8.0 * KIB) /* Slower growth on the host counts once it adds up to the next */
#define MIN_RISE_BYTES  (256.0 * KIB)
#define BUSY_CPUS       0.45
#define BUSY_SAMPLES    6
#define MIN_RUNNABLE    3
#define MIN_CPU_SECONDS 0.1

double growth_on_host(const struct traced_process *process)
{
    struct slope slope = slope_of(process->footprints.items, process->footprints.count);
    double seconds = MAX(process->latest_seconds - process->began_seconds, 1);
    double min_rate = MAX(MIN(QUICK_RATE, MIN_RISE_BYTES / seconds), MIN_RATE);

    return slope_is_clear(slope) && slope.middle >= min_rate ? slope.middle : 0;
}

double growth_in_pool(const struct traced_process *process)
{
    const struct traced_pool *pool = &process->pool;
    double rate = 0;

    for (size_t i = 0; traced_pool_is_read(pool) && i < pool->pool.reading.count; i++) {
        struct pool_rates rates = pool_history_floor_rates(&pool->histories[i]);

        rate += rates.allocated > fmax(rates.allocated_error, MIN_RATE) ? rates.allocated : 0;
    }
    return rate;
}

double growth_in_holders(const struct capture *capture, const struct traced_process *process)
{
    struct watcher_progress progress = watcher_progress(capture->watcher, &process->target);

    return progress.looks >= DISCOVERY_LOOKS ? progress.suspected_bytes_per_second : 0;
}

bool job_is_busy(const struct capture *capture)
{
    double cpus = 0;

    ARRAY_EACH(place, &capture->processes) {
        size_t count = (*place)->cpu_times.count;

        if ((*place)->ended || !count)
            continue;
        /* On a crowded node it waits only for a CPU. */
        if ((*place)->runnable_samples >= MIN(MAX(count, MIN_RUNNABLE), BUSY_SAMPLES))
            return true;

        const struct level *last = &(*place)->cpu_times.items[count - 1];
        const struct level *first = last - (MIN(count, BUSY_SAMPLES) - 1);

        cpus += (last->bytes - first->bytes) / MAX(last->seconds - first->seconds, MIN_CPU_SECONDS);
    }
    return cpus >= BUSY_CPUS;
}
