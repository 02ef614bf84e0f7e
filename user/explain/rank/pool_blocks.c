#include "explain/rank/pool_blocks.h"

#include "base/text.h"

#define MIN_RATE            (1.0 * KIB)
#define MAX_LOST_SHARE      0.9
#define MIN_OLD_FREES_SHARE 0.2 /* It is less if the map of blocks filled up */

/* Every job keeps a scalar for each step, as it does on the host, and none dies of it. */
#define TRICKLE_RATE      (32.0 * KIB)
#define SMALL_BLOCK_BYTES (2 * KIB)

/* The probes on malloc slowed the job too, for as long as both bursts ran. */
static double slowdown_of(const struct traced_process *process)
{
    const struct burst_result *pool = &process->pool.burst_result, *host = &process->burst_result;
    double host_seconds = host->ended_seconds - host->began_seconds;
    double lost_share = pool->lost_seconds / pool->recorded_seconds +
                        host->lost_seconds / MAX(host_seconds, pool->recorded_seconds);

    return 1 / (1 - MIN(lost_share, MAX_LOST_SHARE));
}

static bool is_trickle(const struct survival *survival)
{
    ARRAY_EACH(survivor, &survival->survivors)
        if (survivor->staying_bytes > 0 && survivor->size > SMALL_BLOCK_BYTES)
            return false;
    return survival_rate(survival) < TRICKLE_RATE;
}

/*
 * The allocator's own total bounds what stays. If frees were watched only briefly, it must rise
 * too, since a long step's temporaries then look as if they stay.
 */
static double scale_of(const struct traced_process *process, double rate, struct pool_rates totals)
{
    bool rises = totals.allocated > totals.allocated_error;

    if (totals.allocated + totals.allocated_error < rate / 4 ||
        (!rises && !process->pool.burst_result.watched_to_end))
        return 0;
    return rises ? fmin(slowdown_of(process), fmax(totals.allocated / rate, 1)) : 1;
}

static void weigh_device(struct weighing *weighing, const struct pool_device *device,
                         struct pool_rates totals)
{
    struct traced_pool *pool = &weighing->process->pool;
    const struct burst_result *burst = &pool->burst_result;
    struct survival survival = {
        .window_seconds = burst->recorded_seconds,
        .min_slices = totals.allocated > totals.allocated_error ? 2 : 3,
        .min_bytes_per_second = MIN_RATE,
    };

    ARRAY_EACH(kept, &pool->blocks) {
        struct explain_block *block = &kept->block;
        double seconds = MAX(block->first_ms / 1e3 - burst->began_seconds, 0);

        if (block->is_borrowed && !stacks_awaits_autograd(weighing->process->stacks, &block->trace))
            block->trace.python = 0;
        if (kept->device == device->index)
            weighing_add_survivor(weighing, &survival, &block->trace,
                                  (struct survivor){NULL, block, (double)block->bytes, block->bytes,
                                                    seconds, seconds, 0});
    }
    ARRAY_EACH(old, &pool->old_frees)
        if (old->device == device->index)
            survival_add_freed(&survival, old->bytes, old->count / burst->old_frees_share);
    survival_judge(&survival);

    double scale =
        is_trickle(&survival) ? 0 : scale_of(weighing->process, survival_rate(&survival), totals);

    ARRAY_EACH(survivor, &survival.survivors)
        if (scale > 0)
            weighing_add_rate(weighing, &survival, survivor,
                              (struct stack_rate){
                                  .trace = ((const struct explain_block *)survivor->origin)->trace,
                                  .memory = SITE_DEVICE,
                                  .device = device},
                              scale);
    survival_release(&survival);
}

void weigh_pool_blocks(struct weighing *weighing)
{
    struct traced_pool *pool = &weighing->process->pool;
    size_t earlier_rates = weighing->evidence.rates.count;
    bool may_rise = weighing->process->ended; /* It freed its tensors on the way out */
    bool has_blocks =
        pool->burst_result.conclusive && pool->burst_result.old_frees_share >= MIN_OLD_FREES_SHARE;

    if (!has_blocks && !pool->burst_result.was_withheld)
        return;
    for (size_t i = 0; i < pool->pool.reading.count; i++) {
        struct pool_rates totals = pool_history_floor_rates(&pool->histories[i]);

        if (has_blocks)
            weigh_device(weighing, &pool->pool.reading.devices[i], totals);
        may_rise |= totals.allocated > fmax(totals.allocated_error, TRICKLE_RATE);
    }
    pool->tells_what_stays = weighing->evidence.rates.count > earlier_rates || !may_rise;
}

bool pool_blocks_overrule(struct traced_process *process, const struct explain_trace *mapped_by)
{
    const struct frame *frames[STACKS_MAX_FRAMES];
    size_t depth =
        process->pool.tells_what_stays ? stacks_frames(process->stacks, mapped_by, frames) : 0;

    for (size_t i = 0; i < depth; i++)
        if (text_starts_with(text_base_name(frames[i]->module ?: ""), "libc10_cuda.so"))
            return true;
    return false;
}
