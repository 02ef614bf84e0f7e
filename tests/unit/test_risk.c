/* The risk rule on seeded, made-up jobs: each shape of death, and the jobs that only look close. */
#include "growth/risk.h"
#include "simulation.h"
#include "unit.h"

#define LIMIT 1000.0
#define DAY   (24 * HOUR)

enum shape { RAMP, STAIRS, PEAKS };

/* From `base` it gains `gain` between two times, and then stays. Levels are thousandths. */
struct course {
    uint64_t seed;
    double interval_seconds; /* 5 by default */
    double base, noise, gain;
    double from_seconds, rise_seconds;
    enum shape shape;
    double stairs;
    double first_peak; /* The level in its first minute, if that is higher */
    bool is_pool;
};

struct played {
    struct risk_history history;
    struct risk risk; /* At the last sample */
    int warnings;
    double seconds;
    double warned_seconds; /* When the last warning began, and what it said was left */
    double promised_seconds;
};

static double level_of(struct course *course, double seconds)
{
    double progress = fmin(fmax(seconds - course->from_seconds, 0) / course->rise_seconds, 1);
    double steps = progress * course->stairs;
    double share = course->shape == RAMP ? progress : floor(steps) / course->stairs;

    if (course->shape == PEAKS && fmod(steps, 1) >= 0.25)
        share = 0;
    return fmax(course->base + course->gain * share + course->noise * gaussian(&course->seed),
                seconds < MINUTE ? course->first_peak : 0);
}

static void feed(struct played *played, double level, double limit, bool is_pool)
{
    bool was_at_risk = played->risk.level >= RISK_NEAR;

    played->risk =
        risk_add(&played->history, (struct risk_sample){played->seconds, level, limit, is_pool});
    if (played->risk.level >= RISK_NEAR && !was_at_risk) {
        played->warnings++;
        played->warned_seconds = played->seconds;
        played->promised_seconds = played->risk.seconds_left;
    }
}

/* Until that time, or the death. */
static struct played play(struct course course, double seconds)
{
    struct played played = {0};

    while (played.seconds <= seconds) {
        double level = level_of(&course, played.seconds);

        if (level >= LIMIT)
            break;
        feed(&played, level, LIMIT, course.is_pool);
        played.seconds += course.interval_seconds > 0 ? course.interval_seconds : 5;
    }
    return played;
}

static double lead_seconds(const struct played *played)
{
    return played->risk.level >= RISK_NEAR ? played->seconds - played->warned_seconds : 0;
}

static void assert_announced(enum shape shape, double shortest_seconds)
{
    for (uint64_t number = 0; number < 200; number++) {
        struct course course = {.seed = (number + 1) * 0x9e3779b97f4a7c15U, .shape = shape};

        course.base = between(&course.seed, 50, 750);
        course.noise = between(&course.seed, 0.05, 3);
        course.gain = 1.03 * (LIMIT - course.base);
        course.from_seconds = number % 2 ? between(&course.seed, MINUTE, 6 * HOUR) : 0;
        course.rise_seconds = between(&course.seed, shortest_seconds, 4 * HOUR);
        course.stairs = floor(between(&course.seed, 7, 20));

        struct played played = play(course, DAY);
        double lead = lead_seconds(&played);

        if (lead < (played.seconds - course.from_seconds) / 5 ||
            played.promised_seconds < lead / 2 || played.promised_seconds > lead * 2)
            fail_msg("job %d was told %.0f s, %.0f s before the end of a rise of %.0f s",
                     (int)number, played.promised_seconds, lead, course.rise_seconds);
    }
}

TEST(a_ramp_is_announced_with_a_fifth_of_its_time_left)
{
    assert_announced(RAMP, 2 * MINUTE);
}

TEST(so_are_stairs)
{
    assert_announced(STAIRS, 5 * MINUTE);
}

TEST(so_are_peaks_that_rise_over_a_flat_floor)
{
    assert_announced(PEAKS, 15 * MINUTE);
}

TEST(a_death_in_the_first_minute_is_announced_and_sooner_by_faster_samples)
{
    struct course course = {.base = 10, .gain = 1000, .rise_seconds = MINUTE};
    struct played played = play(course, HOUR);

    assert_true(lead_seconds(&played) >= 20);
    course.rise_seconds = 20;
    assert_int_equal(play(course, HOUR).warnings, 0);
    course.interval_seconds = 1;
    played = play(course, HOUR);
    assert_true(lead_seconds(&played) >= 6);
}

TEST(a_slow_leak_is_at_risk_for_its_last_hours_and_a_daily_stair_for_its_last_days)
{
    struct course course = {
        .interval_seconds = 30, .base = 100, .gain = 950, .rise_seconds = 7 * DAY};
    struct played played = play(course, 8 * DAY);

    assert_in_range(lead_seconds(&played), HOUR, 3 * HOUR);
    course.shape = STAIRS;
    course.stairs = 7;
    played = play(course, 8 * DAY);
    assert_in_range(lead_seconds(&played), DAY, 2 * DAY);
}

TEST(a_peak_at_the_start_does_not_hide_a_later_rise)
{
    struct played played = play((struct course){.base = 200,
                                                .first_peak = 900,
                                                .gain = 900,
                                                .from_seconds = HOUR,
                                                .rise_seconds = 10 * MINUTE},
                                DAY);

    assert_true(lead_seconds(&played) >= 40);
}

TEST(nor_does_a_peak_from_when_there_was_more_room)
{
    struct played played = {0};

    for (int i = 0; i < 400; i++) {
        played.seconds = 5.0 * i;
        feed(&played, i < 100 ? 2000 : fmax(200, 2.25 * i), i < 150 ? 4000 : LIMIT, false);
    }
    assert_int_equal(played.risk.level, RISK_NEAR);
}

TEST(a_job_that_starts_with_little_room_is_warned_too)
{
    struct played played = play((struct course){.base = 970,
                                                .noise = 0.1,
                                                .gain = 40,
                                                .from_seconds = HOUR,
                                                .rise_seconds = 10 * MINUTE},
                                DAY);

    assert_true(lead_seconds(&played) >= MINUTE);
}

TEST(each_run_into_the_limit_is_warned_of)
{
    struct played played = {0};

    for (int i = 0; i < 300; i++) {
        played.seconds = 5.0 * i;
        feed(&played, 10.0 * (i % 100), LIMIT, false);
        assert_true(i % 100 >= 60 || played.risk.level == RISK_NONE);
    }
    assert_int_equal(played.warnings, 3);
}

TEST(memory_that_is_freed_ends_the_warning_at_once)
{
    struct played played = play((struct course){.gain = 920, .rise_seconds = 9 * HOUR}, 9 * HOUR);

    assert_int_equal(played.risk.level, RISK_NEAR);
    feed(&played, 100, LIMIT, false);
    assert_int_equal(played.risk.level, RISK_NONE);
}

TEST(what_only_looks_close_is_not_at_risk)
{
    static const struct course courses[] = {
        {.base = 950, .noise = 3, .rise_seconds = 1},
        {.base = 100, .gain = 850, .from_seconds = HOUR, .rise_seconds = 1},
        {.base = 100, .gain = 850, .from_seconds = HOUR, .rise_seconds = 20},
        {.base = 100, .gain = 600, .rise_seconds = HOUR, .shape = STAIRS, .stairs = 1},
        {.base = 10, .gain = 590, .rise_seconds = 10 * MINUTE},
        {.base = 800, .gain = 60, .rise_seconds = 4 * HOUR},
    };

    for (size_t i = 0; i < ARRAY_SIZE(courses); i++) {
        struct played played = play(courses[i], DAY);

        if (played.warnings || played.risk.level != RISK_NONE)
            fail_msg("course %zu was warned at %.0f s", i, played.warned_seconds);
    }
}

TEST(a_sawtooth_that_was_survived_is_warned_of_once)
{
    struct played played = {0};
    uint64_t seed = 1;

    for (int i = 0; i < DAY / 5; i++) {
        played.seconds = 5.0 * i;
        feed(&played, 300 + 600 * fmod(played.seconds / (10 * MINUTE), 1) + 2 * gaussian(&seed),
             LIMIT, false);
    }
    assert_int_equal(played.warnings, 1);
}

TEST(a_rise_that_stops_short_is_over_in_a_third_of_its_time)
{
    struct course course = {.base = 100, .noise = 0.5, .gain = 845, .rise_seconds = HOUR};

    assert_int_equal(play(course, HOUR).risk.level, RISK_NEAR);
    assert_int_equal(play(course, 1.7 * HOUR).risk.level, RISK_NONE);
    assert_int_equal(play(course, DAY).warnings, 1);
}

TEST(a_rise_that_stops_for_lack_of_room_stays_at_risk_until_memory_is_freed)
{
    static const double rises[] = {2 * MINUTE, 90 * MINUTE};

    for (size_t i = 0; i < ARRAY_SIZE(rises); i++) {
        struct course course = {.base = 50, .noise = 1, .gain = 915, .rise_seconds = rises[i]};
        struct played played = play(course, DAY);

        assert_int_equal(play(course, 1.3 * rises[i]).risk.level, RISK_FULL);
        assert_int_equal(played.risk.level, RISK_FULL);
        assert_int_equal(played.warnings, 1);
        assert_true(played.risk.seconds_left == 0);
        feed(&played, 500, LIMIT, false);
        assert_int_equal(played.risk.level, RISK_NONE);
    }
}

TEST(a_job_that_is_throttled_at_its_limit_is_full_and_one_that_passes_it_is_not)
{
    struct played throttled = {0}, passing = {0};

    for (int i = 0; i < 200; i++) {
        double level = fmin(25.0 * i, LIMIT + i - 40);

        throttled.seconds = passing.seconds = i;
        feed(&throttled, level, fmax(level, LIMIT), false);
        feed(&passing, 25.0 * i, LIMIT, false);
        assert_true(i < 50 ||
                    (throttled.risk.level == RISK_FULL && passing.risk.level == RISK_NEAR));
    }
}

TEST(a_pool_is_full_only_if_it_took_longer_than_a_start_up)
{
    struct course course = {.base = 10, .gain = 980, .rise_seconds = 3 * MINUTE, .is_pool = true};

    assert_int_equal(play(course, HOUR).risk.level, RISK_NONE);
    course.rise_seconds = 2 * HOUR;
    assert_int_equal(play(course, DAY).risk.level, RISK_FULL);
}

TEST(with_no_limit_nothing_is_said_and_the_rise_is_still_followed)
{
    struct played played = {0};

    for (int i = 0; i < 80; i++) {
        played.seconds = 5.0 * i;
        feed(&played, 10.0 * i, NAN, false);
        assert_int_equal(played.risk.level, RISK_UNKNOWN);
    }
    assert_near(risk_pace(&played.history, 100), 2, 0.001);
    played.seconds += 5;
    feed(&played, 800, LIMIT, false);
    assert_near(played.risk.seconds_left, 100, 0.001);
    feed(&played, NAN, NAN, false);
    assert_int_equal(played.risk.level, RISK_NEAR);
}

TEST(saved_bytes_carry_on_unless_they_are_damaged)
{
    struct played played = play((struct course){.gain = 900, .rise_seconds = HOUR}, HOUR);
    struct risk_history restored = {0};

    risk_restore(&restored, &played.history, sizeof(restored) - 1);
    assert_int_equal(restored.count, 0);
    risk_restore(&restored, &played.history, sizeof(restored));
    assert_int_equal(risk_add(&restored, (struct risk_sample){HOUR + 9, 900, LIMIT, false}).level,
                     RISK_NEAR);
    played.history.count = RISK_POINTS + 1;
    risk_restore(&restored, &played.history, sizeof(restored));
    assert_int_equal(restored.count, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_ramp_is_announced_with_a_fifth_of_its_time_left),
        cmocka_unit_test(so_are_stairs),
        cmocka_unit_test(so_are_peaks_that_rise_over_a_flat_floor),
        cmocka_unit_test(a_death_in_the_first_minute_is_announced_and_sooner_by_faster_samples),
        cmocka_unit_test(
            a_slow_leak_is_at_risk_for_its_last_hours_and_a_daily_stair_for_its_last_days),
        cmocka_unit_test(a_peak_at_the_start_does_not_hide_a_later_rise),
        cmocka_unit_test(nor_does_a_peak_from_when_there_was_more_room),
        cmocka_unit_test(a_job_that_starts_with_little_room_is_warned_too),
        cmocka_unit_test(each_run_into_the_limit_is_warned_of),
        cmocka_unit_test(memory_that_is_freed_ends_the_warning_at_once),
        cmocka_unit_test(what_only_looks_close_is_not_at_risk),
        cmocka_unit_test(a_sawtooth_that_was_survived_is_warned_of_once),
        cmocka_unit_test(a_rise_that_stops_short_is_over_in_a_third_of_its_time),
        cmocka_unit_test(a_rise_that_stops_for_lack_of_room_stays_at_risk_until_memory_is_freed),
        cmocka_unit_test(
            a_job_that_is_throttled_at_its_limit_is_full_and_one_that_passes_it_is_not),
        cmocka_unit_test(a_pool_is_full_only_if_it_took_longer_than_a_start_up),
        cmocka_unit_test(with_no_limit_nothing_is_said_and_the_rise_is_still_followed),
        cmocka_unit_test(saved_bytes_carry_on_unless_they_are_damaged),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
