#include "explain/assembly.h"

#include "base/text.h"

#define MAX_POOLS             256
#define FLAT_BYTES_PER_SECOND (1.0 * KIB)

static double clear_rate(double rate, double error)
{
    return fabs(rate) + error < FLAT_BYTES_PER_SECOND ? 0 : fabs(rate) > error ? rate : NAN;
}

static void add_pool(struct explanation *explanation, pid_t pid, const struct pool_device *device,
                     const struct pool_history *history)
{
    struct pool_rates rates = pool_history_floor_rates(history);
    size_t count = history->allocated.count;
    struct explained_pool *pool =
        count ? ARRAY_ADD(&explanation->pools, MAX_POOLS, (struct explained_pool){.pid = pid})
              : NULL;

    if (!pool)
        return;
    pool_device_name(pool->device, device->index);
    text_copy(pool->uuid, sizeof(pool->uuid), device->uuid);
    pool->allocated_bytes = history->allocated.bytes[count - 1];
    pool->reserved_bytes = history->reserved.bytes[count - 1];
    pool->allocated_bytes_per_second = clear_rate(rates.allocated, rates.allocated_error);
    pool->reserved_bytes_per_second = clear_rate(rates.reserved, rates.reserved_error);
    /* A pool that has stopped growing was only warming up. */
    pool->is_fragmenting = pool_is_fragmenting(rates) && history->reserved.bytes[count - 1] >
                                                             history->reserved.bytes[count * 2 / 3];
}

static void note_gaps(struct capture *capture, const struct traced_process *process)
{
    const struct traced_pool *pool = &process->pool;
    enum pool_state state = pool->pool.reading.state;

    if (state > POOL_READ && pool->pool.is_own)
        sentences_add(&capture->notes, "PyTorch's GPU pool is unknown: %s.",
                      pool_state_reasons[state]);
    else if (state == POOL_READ && pool->burst_result.err)
        sentences_add(&capture->notes, "PyTorch's GPU allocator could not be probed (%s).",
                      strerror(-pool->burst_result.err));
    else if (state == POOL_READ && !pool->tells_what_stays && !capture->options.passive &&
             !capture->cut_short)
        sentences_add(&capture->notes,
                      "PyTorch's GPU allocator was probed too briefly, or not in every process, to "
                      "tell whose tensors stay. Give one process's ID, or a longer --duration.");
    if (state == POOL_READ && !pool->tells_what_stays && process->gpu.latest_bytes)
        sentences_add(&capture->notes,
                      "A line that maps memory for a GPU may only have found PyTorch's pool empty, "
                      "and not be the one whose tensor stays.");
}

static double growth_of(const struct explained_pool *pool)
{
    return fmax(pool->is_fragmenting ? pool->reserved_bytes_per_second
                                     : pool->allocated_bytes_per_second,
                0);
}

DEFINE_ORDER(compare_pools, struct explained_pool,
             ORDER(growth_of(b), growth_of(a)) ?: ORDER(b->reserved_bytes, a->reserved_bytes))

void assembly_add_pools(struct assembly *assembly)
{
    ARRAY_EACH(place, &assembly->capture->processes) {
        const struct traced_process *process = *place;
        const struct traced_pool *pool = &process->pool;

        if (process->ended && !assembly->capture->cut_short)
            continue;
        note_gaps(assembly->capture, process);
        for (size_t i = 0; traced_pool_is_read(pool) && i < pool->pool.reading.count; i++)
            add_pool(assembly->explanation, traced_pid(process), &pool->pool.reading.devices[i],
                     &pool->histories[i]);
    }
    ARRAY_SORT(&assembly->explanation->pools, compare_pools);
}
