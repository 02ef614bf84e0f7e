/* The detector on made-up jobs: shapes that are growth and that are not, and its properties. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "detector_runs.h"

TEST(a_ramp_is_seen_at_any_interval)
{
    static const double intervals[] = {0.1, 1, 5, 60, 300};

    for (size_t i = 0; i < ARRAY_SIZE(intervals); i++) {
        struct job job = {.interval_seconds = intervals[i], .leak_mib_per_hour = 500};

        assert_grows(run(job, 3 * HOUR), 500, fmax(35 * MINUTE, 12 * intervals[i]));
    }
}

TEST(late_growth_is_seen_soon_and_dated)
{
    struct outcome outcome =
        run((struct job){.leak_mib_per_hour = 1024, .leak_from_seconds = 40 * HOUR}, 41 * HOUR);

    assert_grows(outcome, 1024, 40 * HOUR + 15 * MINUTE);
    assert_in_range(outcome.trend.since_seconds, 40 * HOUR - 2 * MINUTE, 40 * HOUR + 2 * MINUTE);
}

TEST(a_stair_each_epoch_is_seen_at_the_third)
{
    static const double epochs[] = {10 * MINUTE, HOUR, 6 * HOUR};

    for (size_t i = 0; i < ARRAY_SIZE(epochs); i++) {
        struct job job = {
            .leak_mib_per_hour = 300, .leak_from_seconds = HOUR, .stair_seconds = epochs[i]};
        struct outcome outcome = run(job, HOUR + 12 * epochs[i]);

        assert_grows(outcome, 300, HOUR + 3 * epochs[i] + 2 * MINUTE);
        assert_true(outcome.detected_seconds >= HOUR + 3 * epochs[i]);
    }
}

TEST(a_rising_floor_is_seen_under_a_sawtooth)
{
    struct job job = {.tooth_mib = 2000, .tooth_seconds = 17 * MINUTE, .leak_mib_per_hour = 200};

    assert_grows(run(job, 24 * HOUR), 200, 8 * HOUR);
}

TEST(a_drip_is_seen_far_below_the_noise_and_over_a_week)
{
    assert_grows(run((struct job){.noise_mib = 100, .leak_mib_per_hour = 5}, 72 * HOUR), 5,
                 60 * HOUR);
    assert_grows(run((struct job){.leak_mib_per_hour = 0.25}, 8 * 24 * HOUR), 0.25, 7 * 24 * HOUR);
}

TEST(growth_is_seen_after_a_large_drop)
{
    struct job job = {.drop_mib = 3500,
                      .drop_at_seconds = HOUR,
                      .leak_mib_per_hour = 100,
                      .leak_from_seconds = HOUR};

    assert_grows(run(job, 4 * HOUR), 100, 2 * HOUR);

    struct outcome restarted =
        run((struct job){.drop_mib = 2000, .drop_at_seconds = 20 * HOUR, .leak_mib_per_hour = 100},
            23 * HOUR);

    assert_int_equal(restarted.trend.state, STATE_GROWING);
    assert_in_range(restarted.episodes, 1, 2);
}

TEST(look_alikes_are_steady)
{
    static const struct job jobs[] = {
        {.noise_mib = 300},
        {.warm_up_mib = 8000, .warm_up_seconds = 20 * MINUTE},
        {.warm_up_mib = 8000, .warm_up_seconds = 40 * MINUTE, .warm_up_levels_off = true},
        {.step_mib = {500, 500}, .step_at_seconds = {HOUR, 2 * HOUR}},
        {.spike_mib = 20000, .spike_period_seconds = HOUR, .spike_seconds = 5 * MINUTE},
        {.tooth_mib = 2000, .tooth_seconds = 20 * MINUTE},
    };

    for (size_t i = 0; i < ARRAY_SIZE(jobs); i++)
        assert_quiet(run(jobs[i], 24 * HOUR));
}

TEST(a_slow_sawtooth_is_taken_for_growth_only_once)
{
    struct outcome outcome = run((struct job){.tooth_mib = 2000, .tooth_seconds = HOUR}, 24 * HOUR);

    assert_int_equal(outcome.episodes, 1);
    assert_in_range(outcome.ended_seconds, HOUR, HOUR + 10 * MINUTE);
}

TEST(a_full_cache_is_withdrawn_soon_and_for_good)
{
    static const double fills[] = {HOUR, 4 * HOUR, 20 * HOUR};

    for (size_t i = 0; i < ARRAY_SIZE(fills); i++) {
        struct outcome outcome =
            run((struct job){.leak_mib_per_hour = 500, .leak_until_seconds = fills[i]}, 48 * HOUR);

        assert_int_equal(outcome.episodes, 1);
        assert_in_range(outcome.ended_seconds, fills[i], 1.15 * fills[i]);
    }
}

TEST(someone_looking_on_gets_an_answer_in_a_minute)
{
    struct job job = {.interval_seconds = 1,
                      .noise_mib = 0.3,
                      .warm_up_mib = 110,
                      .warm_up_seconds = 20,
                      .leak_from_seconds = 20};

    assert_int_equal(run_with(&detector_interactive_defaults, job, 29).trend.state, STATE_UNKNOWN);
    assert_quiet(run_with(&detector_interactive_defaults, job, 60));
    job.leak_mib_per_hour = 900;
    assert_grows(run_with(&detector_interactive_defaults, job, 75), 900, 65);
}

TEST(growth_below_the_minimums_does_not_count)
{
    struct detector_options options = {3, 4 * MIB};
    struct job job = {
        .interval_seconds = 0.1, .leak_mib_per_hour = 4 * HOUR, .leak_from_seconds = 10};

    assert_grows(run_with(&options, job, 20), 4 * HOUR, 14);
    job.leak_until_seconds = 12;
    assert_quiet(run_with(&options, job, 60));
    job = (struct job){.interval_seconds = 0.1, .leak_mib_per_hour = 200};
    assert_quiet(run_with(&options, job, 60));
}

TEST(a_gap_changes_neither_verdict)
{
    for (int mib_per_hour = 0; mib_per_hour <= 100; mib_per_hour += 100) {
        struct job job = {
            .interval_seconds = 30, .noise_mib = 3, .leak_mib_per_hour = mib_per_hour};
        struct detector *detector = detector_new(&detector_unattended_defaults);
        struct outcome outcome = {0};

        feed(detector, &job, 0, 3 * HOUR, &outcome);
        feed(detector, &job, 9 * HOUR, 10 * HOUR, &outcome);
        if (mib_per_hour)
            assert_grows(outcome, mib_per_hour, HOUR);
        else
            assert_quiet(outcome);
        detector_free(detector);
    }
}

TEST(an_offset_in_bytes_or_time_changes_no_verdict)
{
    for (uint64_t number = 0; number < 40; number++) {
        struct job job = healthy_job(number, 8 * HOUR);
        struct detector *plain = detector_new(&detector_unattended_defaults);
        struct detector *moved = detector_new(&detector_unattended_defaults);

        job.leak_mib_per_hour = number % 2 ? 600 : 0;
        for (int i = 0; i * job.interval_seconds < 8 * HOUR; i++) {
            double seconds = i * job.interval_seconds;
            double bytes = job_bytes(&job, seconds);

            detector_add(plain, seconds, bytes);
            detector_add(moved, seconds + 1766000000.123, bytes + 700 * GIB);
            /* Samples that are to be ignored. */
            detector_add(moved, seconds + 1766000000.123 - HOUR, 0);
            detector_add(moved, seconds + 1766000001, NAN);

            struct trend a = detector_trend(plain), b = detector_trend(moved);

            assert_int_equal(a.state, b.state);
            assert_true(a.state != STATE_GROWING ||
                        a.rate_bytes_per_second == b.rate_bytes_per_second);
        }
        detector_free(plain);
        detector_free(moved);
    }
}

/* The first 1,000 jobs may raise none. That says little, so `make test-long` runs 20,000. */
TEST(healthy_jobs_raise_at_most_nine_alarms_in_100000_hours)
{
    const char *asked = getenv("SIMULATED_JOBS");
    uint64_t jobs = asked ? strtoull(asked, NULL, 10) : 1000;
    uint64_t alarms = 0;

    for (uint64_t number = 0; number < jobs; number++)
        alarms += (uint64_t)run(healthy_job(number, 10 * HOUR), 10 * HOUR).episodes;
    print_message("%d alarms in %d job-hours\n", (int)alarms, (int)jobs * 10);
    assert_in_range(alarms, 0, jobs * 9 / 10000);
}

TEST(most_leaks_are_reported_and_the_interval_covers_the_rate)
{
    int covered = 0, growing = 0;

    for (uint64_t number = 0; number < 300; number++) {
        struct job job = healthy_job(number, 10 * HOUR);

        job.leak_mib_per_hour = between(&job.seed, 64, 2000);
        job.leak_from_seconds = 2 * HOUR;

        struct trend trend = run(job, between(&job.seed, 3 * HOUR, 12 * HOUR)).trend;
        double rate = job.leak_mib_per_hour * MIB_PER_HOUR;

        growing += trend.state == STATE_GROWING;
        covered +=
            trend.rate_low_bytes_per_second <= rate && rate <= trend.rate_high_bytes_per_second;
    }
    print_message("%d of 300 leaks are reported, and %d intervals cover the rate\n", growing,
                  covered);
    assert_in_range(growing, 270, 300);
    assert_true(covered >= 0.94 * growing);
}

TEST(the_time_to_limit_is_within_a_fifth_and_counts_the_peaks)
{
    double worst = 0;

    for (uint64_t number = 0; number < 150; number++) {
        struct job job = {
            .seed = number, .spike_period_seconds = HOUR, .spike_seconds = 2 * MINUTE};
        double left_hours = between(&job.seed, 3, 50);

        job.leak_mib_per_hour = between(&job.seed, 100, 4000);
        job.noise_mib = between(&job.seed, 0.5, 15);
        job.spike_mib = number % 3 == 1 ? between(&job.seed, 500, 8000) : 0;
        job.tooth_mib = number % 3 == 2 ? between(&job.seed, 100, 1000) : 0;
        job.tooth_seconds = between(&job.seed, 5 * MINUTE, 20 * MINUTE);

        struct trend trend = run(job, 8 * HOUR).trend;
        double limit_mib = 4000 + job.spike_mib + job.tooth_mib + 2 * job.noise_mib +
                           job.leak_mib_per_hour * (8 + left_hours);
        double error = trend_seconds_to_limit(&trend, limit_mib * MIB) / (left_hours * HOUR) - 1;

        assert_true(fabs(error) <= 0.2);
        assert_true(trend_seconds_to_limit(&trend, 4000 * MIB) == 0);
        assert_true(isnan(trend_seconds_to_limit(&trend, NAN)));
        worst = fmax(worst, fabs(error));
    }
    print_message("the worst forecast is off by %.0f%%\n", 100 * worst);
}

TEST(saved_state_is_small_and_carries_on_as_before)
{
    struct job job = {.interval_seconds = 5, .noise_mib = 3, .leak_mib_per_hour = 300}, twin;
    struct detector *first = detector_new(&detector_unattended_defaults);
    struct detector *second = detector_new(&detector_unattended_defaults);
    struct detector *finest = detector_new(&(struct detector_options){0.001, 1});
    struct outcome a = {0}, b = {0};
    size_t size;

    feed(first, &job, 0, 2 * HOUR, &a);

    const void *saved = detector_save(first, &size);

    assert_int_equal(detector_restore(finest, saved, size), -EINVAL);
    assert_int_equal(detector_restore(second, saved, size - 1), -EINVAL);
    assert_int_equal(detector_trend(second).state, STATE_UNKNOWN);
    assert_int_equal(detector_restore(second, saved, size), 0);
    twin = job;
    feed(first, &job, 3 * HOUR, 4 * HOUR, &a);
    feed(second, &twin, 3 * HOUR, 4 * HOUR, &b);
    assert_grows(a, 300, HOUR);
    assert_true(a.trend.rate_bytes_per_second == b.trend.rate_bytes_per_second);
    detector_save(finest, &size);
    assert_in_range(size, 1, 8 * KIB);
    detector_free(first);
    detector_free(second);
    detector_free(finest);
}

/* The fixture is the state of this job after two hours, as saved with history format 1. */
TEST(state_of_layout_4_carries_on_in_the_same_episode)
{
    struct job job = {.interval_seconds = 5,
                      .noise_mib = 3,
                      .leak_mib_per_hour = 300,
                      .leak_from_seconds = HOUR,
                      .leak_until_seconds = 4 * HOUR};
    struct detector *detector = detector_new(&detector_unattended_defaults);
    struct detector *other = detector_new(&detector_interactive_defaults);
    FILE *file = fopen("tests/fixtures/history/detector-layout-4.bin", "rb");
    unsigned char saved[8 * KIB];

    assert_non_null(file);

    size_t size = fread(saved, 1, sizeof(saved), file);

    fclose(file);
    assert_int_equal(detector_restore(other, saved, size), -EINVAL);
    assert_int_equal(detector_restore(detector, saved, size - 1), -EINVAL);
    assert_int_equal(detector_restore(detector, saved, size), 0);

    struct outcome outcome = {
        .episodes = 1, .detected_seconds = 2 * HOUR, .trend = detector_trend(detector)};

    assert_grows(outcome, 300, 2 * HOUR);
    feed(detector, &job, 2 * HOUR + MINUTE, 4 * HOUR, &outcome);
    assert_grows(outcome, 300, 2 * HOUR);
    assert_in_range(outcome.trend.since_seconds, HOUR - 5 * MINUTE, HOUR + 5 * MINUTE);
    feed(detector, &job, 4 * HOUR, 5 * HOUR, &outcome);
    assert_int_equal(outcome.trend.state, STATE_STEADY);
    detector_free(detector);
    detector_free(other);
}

TEST(damaged_state_is_refused)
{
    struct job job = {.interval_seconds = 30, .noise_mib = 3, .leak_mib_per_hour = 300};
    struct detector *detector = detector_new(&detector_unattended_defaults);
    struct outcome outcome = {0};
    unsigned char saved[8 * KIB];
    size_t size;

    feed(detector, &job, 0, 2 * HOUR, &outcome);

    const void *bytes = detector_save(detector, &size);

    memcpy(saved, bytes, size);
    /* The layout, the number of scales and the options. */
    for (size_t i = 0; i < 24; i++) {
        saved[i] ^= 0x40;
        assert_int_equal(detector_restore(detector, saved, size), -EINVAL);
        saved[i] ^= 0x40;
    }
    /* Whatever else is wrong may be taken, but the sanitizers must find nothing. */
    for (size_t i = 24; i + 8 <= size; i += 8) {
        unsigned char damaged[8 * KIB];

        memcpy(damaged, saved, size);
        memset(damaged + i, i % 16 ? 0xff : 0x7f, 8);
        if (detector_restore(detector, damaged, size) == 0)
            feed(detector, &job, 2 * HOUR, 2.5 * HOUR, &outcome);
        assert_in_range(detector_trend(detector).state, STATE_UNKNOWN, STATE_GROWING);
    }
    detector_free(detector);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_ramp_is_seen_at_any_interval),
        cmocka_unit_test(late_growth_is_seen_soon_and_dated),
        cmocka_unit_test(a_stair_each_epoch_is_seen_at_the_third),
        cmocka_unit_test(a_rising_floor_is_seen_under_a_sawtooth),
        cmocka_unit_test(a_drip_is_seen_far_below_the_noise_and_over_a_week),
        cmocka_unit_test(growth_is_seen_after_a_large_drop),
        cmocka_unit_test(look_alikes_are_steady),
        cmocka_unit_test(a_slow_sawtooth_is_taken_for_growth_only_once),
        cmocka_unit_test(a_full_cache_is_withdrawn_soon_and_for_good),
        cmocka_unit_test(someone_looking_on_gets_an_answer_in_a_minute),
        cmocka_unit_test(growth_below_the_minimums_does_not_count),
        cmocka_unit_test(a_gap_changes_neither_verdict),
        cmocka_unit_test(an_offset_in_bytes_or_time_changes_no_verdict),
        cmocka_unit_test(healthy_jobs_raise_at_most_nine_alarms_in_100000_hours),
        cmocka_unit_test(most_leaks_are_reported_and_the_interval_covers_the_rate),
        cmocka_unit_test(the_time_to_limit_is_within_a_fifth_and_counts_the_peaks),
        cmocka_unit_test(saved_state_is_small_and_carries_on_as_before),
        cmocka_unit_test(state_of_layout_4_carries_on_in_the_same_episode),
        cmocka_unit_test(damaged_state_is_refused),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
