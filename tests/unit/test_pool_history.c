/* The trend of a pool's troughs in a short run. */
#include "base/macros.h"
#include "growth/pool_history.h"
#include "unit.h"

#define SAMPLES     100
#define RUN_SECONDS 30.0

/* Tensors rise by `stair_bytes` so often, under a step's activations. */
static struct pool_rates rates_of(double stair_seconds, double stair_bytes, int samples_a_step)
{
    struct pool_history history = {0};

    for (int i = 0; i < SAMPLES; i++) {
        double seconds = i * RUN_SECONDS / SAMPLES;
        double bytes =
            floor(seconds / stair_seconds) * stair_bytes + 1.0 * GIB * (i % samples_a_step);

        pool_history_add(&history, seconds, (struct pool_totals){bytes, 20.0 * GIB, 0, 0}, true);
    }
    return pool_history_floor_rates(&history);
}

TEST(a_small_leak_shows_under_large_steps)
{
    for (int seconds = 1; seconds <= 8; seconds++) {
        struct pool_rates rates = rates_of(seconds, 1.0 * MIB * seconds, 4);

        assert_true(rates.allocated > rates.allocated_error);
        assert_near(rates.allocated, MIB, 0.25);
    }
}

TEST(one_rise_is_no_trend_and_nor_is_a_long_step)
{
    for (int seconds = 16; seconds < RUN_SECONDS; seconds++) {
        struct pool_rates once = rates_of(seconds, GIB, 1), cycle = rates_of(1, 0, 2 * seconds);

        assert_false(once.allocated > once.allocated_error);
        assert_false(cycle.allocated > cycle.allocated_error);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_small_leak_shows_under_large_steps),
        cmocka_unit_test(one_rise_is_no_trend_and_nor_is_a_long_step),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
