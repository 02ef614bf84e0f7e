/* What counts as growth: survivors, slopes, steps, and blocks that replace smaller ones. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "explain/capture/slope.h"
#include "explain/rank/faults.h"
#include "explain/rank/survival.h"
#include "unit.h"

static const char leak[] = "leak", other[] = "other";

static struct survival ten_seconds(void)
{
    return (struct survival){.window_seconds = 10, .min_slices = 3, .min_bytes_per_second = 1024};
}

static void add(struct survival *survival, const char *place, uint64_t size, double seconds)
{
    survival_add(survival,
                 &(struct survivor){place, NULL, (double)size, size, seconds, seconds, 0});
}

static void add_steadily(struct survival *survival, const char *place, uint64_t size, int count)
{
    for (int i = 0; i < count; i++)
        add(survival, place, size, 10.0 * i / count);
}

static long staying(struct survival *survival, const char *place)
{
    double bytes = 0;

    survival_judge(survival);
    ARRAY_EACH(survivor, &survival->survivors)
        bytes += survivor->place == place ? survivor->staying_bytes : 0;
    survival_release(survival);
    return lround(bytes);
}

TEST(older_temporaries_of_another_size_cancel_nothing)
{
    struct survival survival = ten_seconds();

    add_steadily(&survival, leak, 10000, 20);
    survival_add_freed(&survival, 4 * MIB, 1);
    assert_int_equal(staying(&survival, leak), 200000);
}

TEST(a_ring_of_random_sizes_cancels_out)
{
    struct survival survival = ten_seconds();
    unsigned int seed = 1;

    for (int i = 0; i < 100; i++) {
        add(&survival, leak, 1000 + (uint64_t)rand_r(&seed) % 200000, i / 10.0);
        survival_add_freed(&survival, 1000 + (uint64_t)rand_r(&seed) % 200000, 1);
    }
    assert_int_equal(staying(&survival, leak), 0);
}

TEST(a_cache_that_frees_half_of_what_it_adds_grows_by_half)
{
    struct survival survival = ten_seconds();

    add_steadily(&survival, leak, 4096, 100);
    survival_add_freed(&survival, 4096, 50);
    assert_int_equal(staying(&survival, leak), 50 * 4096);
}

TEST(slices_that_allocated_more_than_they_freed_add_nothing_to_what_stays)
{
    struct survival survival = ten_seconds();

    add_steadily(&survival, leak, 10000, 20);
    survival_add_freed(&survival, 10000, -30);
    assert_int_equal(staying(&survival, leak), 200000);
}

TEST(a_one_off_is_not_growth)
{
    struct survival survival = ten_seconds();

    add_steadily(&survival, leak, 4096, 100);
    for (int i = 0; i < 1000; i++)
        add(&survival, other, MIB, 4);
    assert_int_equal(staying(&survival, other), 0);
}

TEST(a_spike_does_not_lift_a_trickle)
{
    struct survival survival = ten_seconds();

    add_steadily(&survival, leak, 64, 12);
    add(&survival, leak, GIB, 4);
    assert_int_equal(staying(&survival, leak), 0);
}

TEST(growth_that_has_stopped_does_not_count)
{
    struct survival survival = ten_seconds();

    survival.min_late_share = 0.1;
    for (int i = 0; i < 60; i++)
        add(&survival, leak, MIB, i / 10.0);
    assert_int_equal(staying(&survival, leak), 0);
}

TEST(a_slope_is_clear_above_its_noise_and_not_for_one_step)
{
    struct level rising[150], noisy[150], stepped[150];
    unsigned int seed = 1;

    for (int i = 0; i < 150; i++) {
        rising[i] = (struct level){i, 1000.0 * i + rand_r(&seed) % 5000};
        noisy[i] = (struct level){i, rand_r(&seed) % 5000000};
        stepped[i] = (struct level){i, i > 10 ? 1e9 : 0};
    }
    assert_true(slope_is_clear(slope_of(rising, 150)));
    assert_float_equal(slope_of(rising, 150).middle, 1000, 30);
    assert_false(slope_is_clear(slope_of(noisy, 150)));
    assert_false(slope_is_clear(slope_of(stepped, 150)));
    assert_true(isnan(slope_of(rising, 3).middle));
}

TEST(a_few_jumps_give_the_length_of_a_step)
{
    struct level stairs[150], line[150], one[150];

    for (int i = 0; i < 150; i++) {
        stairs[i] = (struct level){i / 5.0, 48e6 * floor((i + 40) / 60.0)};
        line[i] = (struct level){i / 5.0, 1e6 * i};
        one[i] = (struct level){i / 5.0, i > 70 ? 1e9 : 0};
    }
    assert_near(slope_step_seconds(stairs, 150), 12, 0.01);
    assert_true(slope_step_seconds(line, 150) == 0 && slope_step_seconds(one, 150) == 0);
    assert_true(slope_step_seconds(NULL, 0) == 0);
}

/* One mapping a second from one stack, each of which is freed before or after the next is made. */
static double rate_of_mappings(const int mib[10], bool freed_first, double end_seconds)
{
    struct enlargements enlargements = {0};
    struct mappings mappings = {0};

    for (uint32_t i = 0; i < 10; i++) {
        struct explain_event event = {.header = {.ms = 1000 * i, .trace.native = 7},
                                      .address = (i + 1ULL) * GIB,
                                      .length = (uint64_t)(mib[i] * MIB)};

        if (freed_first)
            mappings_remove(&mappings, 0, event.address, 0);
        enlargements_add_mapping(&enlargements, &mappings, &event);
        mappings_add(&mappings, &(struct mapping){event.address, event.address + event.length,
                                                  .trace = event.header.trace});
        mappings_remove(&mappings, 0, event.address, 0);
    }

    double rate = enlargement_rate(enlargements.table, end_seconds);

    enlargements_release(&enlargements);
    mappings_release(&mappings);
    return rate;
}

static const int rising_mib[10] = {10, 12, 14, 16, 18, 20, 22, 24, 26, 28};

TEST(a_mapping_that_replaces_smaller_ones_has_a_rate)
{
    assert_near(rate_of_mappings(rising_mib, false, 10), 2 * MIB, 0);
    assert_true(rate_of_mappings(rising_mib, false, 30) == 0);
}

TEST(growing_temporaries_and_varying_batches_have_none)
{
    assert_true(rate_of_mappings(rising_mib, true, 10) == 0);
    assert_true(rate_of_mappings((int[]){3, 5, 2, 7, 1, 4, 6, 2, 3, 9}, false, 10) == 0);
}

/* In a run of 30 s. Four fifths of the growth are first touches of malloc's memory. */
static bool faults_count(struct burst_result burst, double growth, double explained_share)
{
    return faults_outweigh_burst(
        &burst, 30, (struct growth_rates){growth, explained_share * growth, 0.8 * growth});
}

static const struct burst_result brief = {.recorded_seconds = 1.5},
                                 drawn_out = {.recorded_seconds = 6},
                                 unhurried = {.recorded_seconds = 10, .watched_to_end = true};

TEST(a_trickle_that_is_found_does_not_hide_fast_growth_that_a_burst_missed)
{
    assert_true(faults_count(drawn_out, 3.5e6, 0));
    assert_true(faults_count(drawn_out, 3.5e6, 0.035));
    assert_true(faults_count(brief, 3.5e6, 0.2));
}

TEST(a_burst_that_saw_or_found_enough_outweighs_first_touches)
{
    assert_false(faults_count(unhurried, 3.5e6, 0));
    assert_false(faults_count(drawn_out, 3.5e6, 0.2));
    assert_false(faults_count(brief, 3.5e6, 0.6));
}

TEST(slow_first_touches_count_only_after_a_brief_burst_that_found_nothing)
{
    assert_true(faults_count(brief, 2e5, 0));
    assert_false(faults_count(brief, 2e5, 0.035));
    assert_false(faults_count(drawn_out, 2e5, 0));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(older_temporaries_of_another_size_cancel_nothing),
        cmocka_unit_test(a_ring_of_random_sizes_cancels_out),
        cmocka_unit_test(a_cache_that_frees_half_of_what_it_adds_grows_by_half),
        cmocka_unit_test(slices_that_allocated_more_than_they_freed_add_nothing_to_what_stays),
        cmocka_unit_test(a_one_off_is_not_growth),
        cmocka_unit_test(a_spike_does_not_lift_a_trickle),
        cmocka_unit_test(growth_that_has_stopped_does_not_count),
        cmocka_unit_test(a_slope_is_clear_above_its_noise_and_not_for_one_step),
        cmocka_unit_test(a_few_jumps_give_the_length_of_a_step),
        cmocka_unit_test(a_mapping_that_replaces_smaller_ones_has_a_rate),
        cmocka_unit_test(growing_temporaries_and_varying_batches_have_none),
        cmocka_unit_test(a_trickle_that_is_found_does_not_hide_fast_growth_that_a_burst_missed),
        cmocka_unit_test(a_burst_that_saw_or_found_enough_outweighs_first_touches),
        cmocka_unit_test(slow_first_touches_count_only_after_a_brief_burst_that_found_nothing),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
