/* What counts as growth: survivors, slopes, container lengths, and the choice of holders. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "explain/rank/holders.h"
#include "explain/rank/slope.h"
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

#define GROWS(...) heap_lengths_grow((int32_t[HEAP_LOOKS]){__VA_ARGS__})

TEST(a_container_must_keep_growing)
{
    assert_true(GROWS(0, 10, 20, 30, 40, 50, 60));
    assert_true(GROWS(5, 5, 6, 6, 7, 7, 8));
    assert_true(GROWS(-1, -1, 0, 10, 20, 30, 40));
    assert_false(GROWS(0, 10, 20, 20, 20, 20, 20));
    assert_false(GROWS(0, 0, 0, 0, 0, 0, 900));
    assert_false(GROWS(0, 40, 80, 10, 50, 90, 130));
    assert_false(GROWS(0, 10, 20, -1, 40, 50, 60));
}

static struct grown_container grown(const char *name, bool own, struct item_summary items)
{
    return (struct grown_container){{.name = strdup(name), .items_per_second = 10}, items, own};
}

TEST(holders_must_fit_the_growth_and_the_users_own_come_first)
{
    struct explanation *explanation = calloc(1, sizeof(*explanation));
    struct grown_container containers[] = {
        grown("losses", true, (struct item_summary){.bytes = 32, .only_numbers = true}),
        grown("torch.types", false, (struct item_summary){.bytes = 64, .reach_extension = true}),
        grown("library.cache", false, (struct item_summary){.bytes = 70000}),
        grown("outputs", true, (struct item_summary){.bytes = 100, .reach_array = true}),
    };
    struct heap_findings findings = {
        .containers = {.items = containers, .count = ARRAY_SIZE(containers)}};

    ARRAY_ADD(&explanation->sites, 1, (struct site){.pid = 7, .bytes_per_second = MIB});
    holders_choose(explanation, &(struct process_heap){7, &findings}, 1);
    assert_int_equal(explanation->holders.count, 2);
    assert_string_equal(explanation->holders.items[0].name, "outputs");
    assert_string_equal(explanation->holders.items[1].name, "library.cache");
    ARRAY_EACH(container, &findings.containers)
        holder_release(&container->holder);
    explanation_free(explanation);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(older_temporaries_of_another_size_cancel_nothing),
        cmocka_unit_test(a_ring_of_random_sizes_cancels_out),
        cmocka_unit_test(a_cache_that_frees_half_of_what_it_adds_grows_by_half),
        cmocka_unit_test(a_one_off_is_not_growth),
        cmocka_unit_test(a_spike_does_not_lift_a_trickle),
        cmocka_unit_test(growth_that_has_stopped_does_not_count),
        cmocka_unit_test(a_slope_is_clear_above_its_noise_and_not_for_one_step),
        cmocka_unit_test(a_container_must_keep_growing),
        cmocka_unit_test(holders_must_fit_the_growth_and_the_users_own_come_first),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
