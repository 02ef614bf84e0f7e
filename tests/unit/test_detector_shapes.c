/* The detector on shapes that are easy to misjudge, each as many seeded jobs. */
#include "detector_runs.h"

#define JOBS 100

/* A job with a little noise, sampled as real logs are. */
static struct job quiet_job(uint64_t number)
{
    static const double intervals[] = {5, 15, 30};
    struct job job = {.seed = (number + 1) * 0x9e3779b97f4a7c15U};

    job.interval_seconds = intervals[number % ARRAY_SIZE(intervals)];
    job.noise_mib = between(&job.seed, 0.1, 3);
    return job;
}

/* Makes the job gain that much in that time, and then stop. */
static void add_rise(struct job *job, double from_seconds, double seconds, double mib)
{
    job->leak_from_seconds = from_seconds;
    job->leak_until_seconds = from_seconds + seconds;
    job->leak_mib_per_hour = mib * HOUR / seconds;
}

TEST(a_rise_of_six_to_eight_minutes_that_stops_is_steady)
{
    for (uint64_t number = 0; number < JOBS; number++) {
        struct job job = quiet_job(number);
        double from = between(&job.seed, HOUR, 2 * HOUR);
        double seconds = between(&job.seed, 6 * MINUTE, 8 * MINUTE);

        job.noise_mib = between(&job.seed, 0.5, 15);
        add_rise(&job, from, seconds, between(&job.seed, 100, 4000));
        assert_quiet(run(job, 4 * HOUR));
    }
}

TEST(a_rise_that_does_not_stop_is_growing_within_fifteen_minutes)
{
    for (uint64_t number = 0; number < JOBS; number++) {
        struct job job = quiet_job(number);

        job.leak_from_seconds = between(&job.seed, HOUR, 2 * HOUR);
        job.leak_mib_per_hour = between(&job.seed, 1024, 30000);
        assert_grows(run(job, 3 * HOUR), job.leak_mib_per_hour,
                     job.leak_from_seconds + 15 * MINUTE);
    }
}

static struct job job_with_drop(uint64_t number)
{
    struct job job = quiet_job(number);

    job.drop_mib = between(&job.seed, 100, 3000);
    job.drop_at_seconds = between(&job.seed, HOUR, 2 * HOUR);
    return job;
}

TEST(a_recovery_after_a_drop_is_steady)
{
    for (uint64_t number = 0; number < JOBS; number++) {
        struct job fast = job_with_drop(number), slow = fast;

        add_rise(&fast, fast.drop_at_seconds, between(&fast.seed, 15 * MINUTE, 40 * MINUTE),
                 0.9 * fast.drop_mib);
        assert_quiet(run(fast, 5 * HOUR));
        add_rise(&slow, slow.drop_at_seconds, between(&slow.seed, HOUR, 5 * HOUR), 50);
        assert_quiet(run(slow, 8 * HOUR));
    }
}

TEST(a_leak_that_begins_with_a_drop_is_growing_within_70_minutes)
{
    for (uint64_t number = 0; number < JOBS; number++) {
        struct job job = job_with_drop(number);

        job.leak_from_seconds = job.drop_at_seconds;
        job.leak_mib_per_hour = between(&job.seed, 100, 2000);
        assert_grows(run(job, 4 * HOUR), job.leak_mib_per_hour, job.drop_at_seconds + 70 * MINUTE);
    }
}

/* Checkpoints: a large spike of a minute or so, several times an hour. */
static struct job job_with_spikes(uint64_t number)
{
    struct job job = quiet_job(number);

    job.spike_mib = between(&job.seed, 500, 4000);
    job.spike_period_seconds = between(&job.seed, 15 * MINUTE, 30 * MINUTE);
    job.spike_seconds = between(&job.seed, 40, 90);
    return job;
}

/* These stop just as they reach --min-growth, which is when a long line first shows them. */
TEST(no_episode_opens_once_memory_is_flat)
{
    int reported = 0;

    for (uint64_t number = 0; number < 4 * (uint64_t)JOBS; number++) {
        struct job job = job_with_spikes(number);
        double seconds = between(&job.seed, HOUR, 6 * HOUR);

        job.noise_mib = 0.05;
        add_rise(&job, 2 * HOUR, seconds, between(&job.seed, 25, 45));

        struct outcome outcome = run(job, 2 * HOUR + 2 * seconds);

        reported += outcome.episodes;
        assert_in_range(outcome.episodes, 0, 1);
        assert_in_range(outcome.detected_seconds, 0, job.leak_until_seconds + seconds / 12);
    }
    assert_in_range(reported, JOBS, 4 * JOBS);
}

/* Whether the job is growing at that time, at about the rate of its leak or faster. */
static bool is_reported(struct job job, double seconds)
{
    struct trend trend = run(job, seconds).trend;

    return trend.state == STATE_GROWING &&
           trend.rate_bytes_per_second >= 0.8 * job.leak_mib_per_hour * MIB_PER_HOUR;
}

static void assert_most_reported(int reported, int at_least)
{
    print_message("%d of %d are reported\n", reported, JOBS);
    assert_in_range(reported, at_least, JOBS);
}

TEST(growth_is_seen_under_spikes_that_each_leave_a_step)
{
    int reported = 0;

    for (uint64_t number = 0; number < JOBS; number++) {
        struct job job = job_with_spikes(number);

        job.leak_mib_per_hour = between(&job.seed, 1000, 2000);
        job.kept_mib = between(&job.seed, 200, 500);
        reported += is_reported(job, 45 * MINUTE);
    }
    assert_most_reported(reported, 90);
}

TEST(a_leak_of_64_mib_an_hour_is_seen_within_45_minutes)
{
    int reported = 0;

    for (uint64_t number = 0; number < JOBS; number++) {
        struct job job = job_with_spikes(number);

        job.leak_mib_per_hour = 64;
        job.leak_from_seconds = between(&job.seed, HOUR, 3 * HOUR);
        /* In half of them, the allocator takes a new pool meanwhile. */
        job.step_mib[0] = number % 2 ? between(&job.seed, 50, 500) : 0;
        job.step_at_seconds[0] = job.leak_from_seconds + 30 * MINUTE * uniform(&job.seed);
        reported += is_reported(job, job.leak_from_seconds + 45 * MINUTE);
    }
    assert_most_reported(reported, 80);
}

TEST(a_leak_of_64_mib_an_hour_is_seen_under_a_sawtooth)
{
    int reported = 0;

    for (uint64_t number = 0; number < JOBS; number++) {
        struct job job = quiet_job(number);

        job.tooth_mib = between(&job.seed, 300, 800);
        job.tooth_seconds = between(&job.seed, 10 * MINUTE, 20 * MINUTE);
        job.leak_mib_per_hour = 64;
        job.leak_from_seconds = 4 * HOUR;
        reported += is_reported(job, 10 * HOUR);
    }
    assert_most_reported(reported, 90);
}

TEST(the_interval_covers_the_rate_of_three_stairs)
{
    for (uint64_t number = 0; number < JOBS; number++) {
        struct job job = quiet_job(number);

        job.noise_mib = 0.1;
        job.stair_seconds = between(&job.seed, 10 * MINUTE, 20 * MINUTE);
        job.leak_mib_per_hour = 1000;
        job.leak_from_seconds = HOUR;

        struct trend trend = run(job, HOUR + 3.5 * job.stair_seconds).trend;

        assert_true(trend.rate_low_bytes_per_second <= 1000 * MIB_PER_HOUR);
        assert_true(trend.rate_high_bytes_per_second >= 1000 * MIB_PER_HOUR);
    }
}

TEST(the_time_left_counts_peaks_from_before_the_growth)
{
    struct job job = {.spike_mib = 2000,
                      .spike_seconds = 90,
                      .spike_period_seconds = 2 * HOUR,
                      .leak_mib_per_hour = 1024,
                      .leak_from_seconds = 8.5 * HOUR};
    struct job calm = job;

    calm.spike_mib = 0;
    assert_in_range(run(job, 9 * HOUR).trend.peak_bytes - run(calm, 9 * HOUR).trend.peak_bytes,
                    1800.0 * MIB, 2200.0 * MIB);
}

/* Memory grows for 40 minutes, and then rests for 15 while the job evaluates. */
TEST(growth_that_pauses_again_and_again_does_not_flap)
{
    struct detector *detector = detector_new(&detector_unattended_defaults);
    enum state last = STATE_UNKNOWN;
    int episodes = 0, minutes_grown = 0;

    for (int minute = 0; minute < 600; minute++) {
        minutes_grown += minute % 55 < 40;
        detector_add(detector, minute * MINUTE, 20.0 * MIB * minutes_grown);
        episodes += detector_trend(detector).state == STATE_GROWING && last != STATE_GROWING;
        last = detector_trend(detector).state;
    }
    print_message("%d episodes\n", episodes);
    assert_in_range(episodes, 1, 3);
    detector_free(detector);
}

/* The seconds in each state, between two times, as `watch` would have them. */
struct tally {
    int seconds[STATE_COUNT];
    enum state last;
};

static struct tally watch(struct job job, int from_seconds, int to_seconds)
{
    struct detector *detector = detector_new(&detector_interactive_defaults);
    struct tally tally = {0};

    for (int second = 0; second < to_seconds; second++) {
        detector_add(detector, second, job_bytes(&job, second));
        tally.last = detector_trend(detector).state;
        tally.seconds[tally.last] += second >= from_seconds;
    }
    detector_free(detector);
    return tally;
}

TEST(a_staircase_is_unknown_from_its_second_step_until_it_is_growing)
{
    for (uint64_t number = 0; number < JOBS; number++) {
        struct job job = quiet_job(number);

        job.noise_mib = 0.3;
        job.stair_seconds = number % 2 ? 12 : between(&job.seed, 8, 18);
        job.leak_mib_per_hour = 48 * HOUR / job.stair_seconds;
        job.leak_from_seconds = -(job.stair_seconds - 1) * uniform(&job.seed);

        int second_step = (int)(job.leak_from_seconds + 2 * job.stair_seconds);
        struct tally tally = watch(job, second_step + 6, 120);

        assert_int_equal(tally.seconds[STATE_STEADY], 0);
        assert_int_equal(tally.last, STATE_GROWING);
    }
}

TEST(two_steps_alone_are_unknown_only_until_a_third_is_overdue)
{
    for (uint64_t number = 0; number < JOBS; number++) {
        struct job job = quiet_job(number);
        double apart = between(&job.seed, 10, 60);

        job.noise_mib = 0.3;
        job.step_mib[0] = job.step_mib[1] = 48;
        job.step_at_seconds[0] = 100;
        job.step_at_seconds[1] = 100 + apart;

        struct tally tally = watch(job, 31, 600);

        assert_in_range(tally.seconds[STATE_UNKNOWN], apart / 2, 1.25 * apart + 40);
        assert_int_equal(tally.seconds[STATE_GROWING], 0);
        assert_int_equal(tally.last, STATE_STEADY);
    }
}

TEST(noise_spikes_and_one_step_are_hardly_ever_unknown)
{
    int unknown = 0;

    for (uint64_t number = 0; number < JOBS; number++) {
        struct job job = quiet_job(number);

        job.noise_mib = between(&job.seed, 0.1, 50);
        job.spike_mib = number % 2 ? between(&job.seed, 10, 500) : 0;
        job.spike_period_seconds = between(&job.seed, 10, 120);
        job.spike_seconds = 4;
        job.step_mib[0] = between(&job.seed, 10, 500);
        job.step_at_seconds[0] = 600 * uniform(&job.seed);
        unknown += watch(job, 31, 600).seconds[STATE_UNKNOWN];
    }
    print_message("unknown for %d of %d seconds\n", unknown, JOBS * 569);
    assert_in_range(unknown, 0, JOBS * 569 / 1000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_rise_of_six_to_eight_minutes_that_stops_is_steady),
        cmocka_unit_test(a_rise_that_does_not_stop_is_growing_within_fifteen_minutes),
        cmocka_unit_test(a_recovery_after_a_drop_is_steady),
        cmocka_unit_test(a_leak_that_begins_with_a_drop_is_growing_within_70_minutes),
        cmocka_unit_test(no_episode_opens_once_memory_is_flat),
        cmocka_unit_test(growth_is_seen_under_spikes_that_each_leave_a_step),
        cmocka_unit_test(a_leak_of_64_mib_an_hour_is_seen_within_45_minutes),
        cmocka_unit_test(a_leak_of_64_mib_an_hour_is_seen_under_a_sawtooth),
        cmocka_unit_test(the_interval_covers_the_rate_of_three_stairs),
        cmocka_unit_test(the_time_left_counts_peaks_from_before_the_growth),
        cmocka_unit_test(growth_that_pauses_again_and_again_does_not_flap),
        cmocka_unit_test(a_staircase_is_unknown_from_its_second_step_until_it_is_growing),
        cmocka_unit_test(two_steps_alone_are_unknown_only_until_a_third_is_overdue),
        cmocka_unit_test(noise_spikes_and_one_step_are_hardly_ever_unknown),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
