/* When a job is explained without anyone asking, and which answer is kept. */
#include "unit.h"

#include "explain/schedule.h"

struct life {
    struct schedule schedule;
    double seconds, dies_at_seconds;
    bool is_running;
    double run_ends_seconds;
    int runs;
    double explained_seconds, kept_from_seconds;
};

static struct life life_of(bool is_attended, double dies_at_seconds)
{
    return (struct life){{30, .is_attended = is_attended}, .dies_at_seconds = dies_at_seconds};
}

/* A sample each second, with every run that ends meanwhile coming to `yield`. */
static void live(struct life *life, double until_seconds, enum need need, enum yield yield)
{
    struct schedule *schedule = &life->schedule;

    while (life->seconds < until_seconds) {
        life->seconds++;
        schedule_update(
            schedule,
            &(struct outlook){life->seconds, need, NAN,
                              need == NEED_AT_RISK ? life->dies_at_seconds - life->seconds : NAN});
        life->explained_seconds += life->is_running;
        if (life->is_running && life->seconds >= life->run_ends_seconds) {
            life->is_running = false;
            if (schedule_end(schedule, yield))
                life->kept_from_seconds = schedule->began_seconds;
        } else if (life->is_running && schedule_is_overtaken(schedule)) {
            life->is_running = false;
            schedule_abandon(schedule);
        }
        if (!life->is_running && schedule_due(schedule) > 0) {
            life->run_ends_seconds = life->seconds + schedule_due(schedule);
            schedule_begin(schedule, schedule_due(schedule));
            life->is_running = true;
            life->runs++;
        }
    }
}

TEST(a_steady_job_is_left_alone)
{
    struct life life = life_of(true, NAN);

    live(&life, 3600, NEED_NONE, YIELD_FINDING);
    assert_int_equal(life.runs, 0);
}

TEST(a_watched_job_has_a_recent_answer_whenever_it_dies)
{
    struct life life = life_of(true, NAN);

    live(&life, 7, NEED_RISING, YIELD_FINDING);
    for (int seconds = 8; seconds < 86400; seconds++) {
        live(&life, seconds, seconds < 30 ? NEED_RISING : NEED_GROWING, YIELD_FINDING);
        assert_int_equal(life.schedule.kept, YIELD_FINDING);
        assert_true(life.kept_from_seconds >= seconds / 3.0 - 5);
    }
    assert_true(life.explained_seconds < 0.01 * 86400);
}

TEST(a_start_up_does_not_take_the_only_turn)
{
    for (int is_attended = 0; is_attended < 2; is_attended++) {
        struct life life = life_of(is_attended, 1000);

        live(&life, 60, NEED_AT_RISK, YIELD_FINDING);
        live(&life, 100, NEED_NONE, YIELD_FINDING);
        live(&life, 101, NEED_GROWING, YIELD_FINDING);
        assert_true(life.schedule.kept_is_stale);
        live(&life, 140, NEED_GROWING, YIELD_FINDING);
        assert_true(life.kept_from_seconds > 100 && !life.schedule.kept_is_stale);
    }
}

TEST(a_run_that_fails_or_finds_only_imports_is_tried_again)
{
    for (enum yield yield = YIELD_FAILURE; yield < YIELD_FINDING; yield++) {
        struct life life = life_of(false, NAN);

        live(&life, 31, NEED_GROWING, yield);
        live(&life, 70, NEED_GROWING, YIELD_FINDING);
        assert_int_equal(life.schedule.kept, YIELD_FINDING);
        assert_int_equal(life.runs, 2);
    }
}

TEST(a_job_with_no_answer_or_a_flapping_one_is_not_explained_for_ever)
{
    struct life quiet = life_of(false, NAN), flapping = life_of(false, 1e9);

    live(&quiet, 86400, NEED_GROWING, YIELD_NOTHING);
    assert_in_range(quiet.runs, 4, 15);
    while (flapping.seconds < 86400) {
        live(&flapping, flapping.seconds + 10, NEED_AT_RISK, YIELD_FINDING);
        live(&flapping, flapping.seconds + 10, NEED_NONE, YIELD_FINDING);
    }
    assert_true(flapping.explained_seconds < 0.105 * 86400);
}

TEST(a_run_that_the_death_would_cut_short_gives_way_to_a_shorter_one)
{
    struct life life = life_of(false, 20);

    live(&life, 5, NEED_GROWING, YIELD_FINDING);
    live(&life, 20, NEED_AT_RISK, YIELD_FINDING);
    assert_int_equal(life.schedule.kept, YIELD_FINDING);
}

TEST(evidence_is_renewed_as_the_limit_nears)
{
    struct life life = life_of(false, 7200);

    live(&life, 6000, NEED_GROWING, YIELD_FINDING);
    live(&life, 7200, NEED_AT_RISK, YIELD_FINDING);
    assert_true(life.kept_from_seconds > 7200 - 120);
}

TEST(one_empty_answer_casts_doubt_on_a_finding_and_two_replace_it)
{
    struct life life = life_of(true, NAN);

    live(&life, 10, NEED_GROWING, YIELD_FINDING);
    live(&life, 22, NEED_GROWING, YIELD_NOTHING);
    assert_true(life.schedule.kept == YIELD_FINDING && life.schedule.kept_is_stale);
    live(&life, 40, NEED_GROWING, YIELD_NOTHING);
    assert_int_equal(life.schedule.kept, YIELD_NOTHING);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_steady_job_is_left_alone),
        cmocka_unit_test(a_watched_job_has_a_recent_answer_whenever_it_dies),
        cmocka_unit_test(a_start_up_does_not_take_the_only_turn),
        cmocka_unit_test(a_run_that_fails_or_finds_only_imports_is_tried_again),
        cmocka_unit_test(a_job_with_no_answer_or_a_flapping_one_is_not_explained_for_ever),
        cmocka_unit_test(a_run_that_the_death_would_cut_short_gives_way_to_a_shorter_one),
        cmocka_unit_test(evidence_is_renewed_as_the_limit_nears),
        cmocka_unit_test(one_empty_answer_casts_doubt_on_a_finding_and_two_replace_it),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
