/* Which moment of a watched tree its summary describes. */
#include "unit.h"

#include <stdlib.h>

#include "base/macros.h"
#include "watch/recorder.h"

/* One a second. With no processes, the tree has gone. */
static void record(struct recorder *recorder, size_t processes, double bytes)
{
    struct snapshot *snapshot = snapshot_new();

    assert_non_null(snapshot);
    snapshot->seconds = recorder->last ? recorder->last->seconds + 1 : 0;
    if (processes) {
        snapshot->series.items = malloc(sizeof(*snapshot->series.items));
        snapshot->jobs.items = malloc(sizeof(*snapshot->jobs.items));
        assert_true(snapshot->series.items && snapshot->jobs.items);
        *snapshot->series.items =
            (struct series_view){.verdict.limit_bytes = 1000 * GIB, .bytes = bytes};
        *snapshot->jobs.items = (struct job_view){
            .memory = {.series = {.items = snapshot->series.items, .count = 1},
                       .lead = snapshot->series.items},
            .process_count = processes,
        };
        snapshot->jobs.count = 1;
    }
    recorder_add(recorder, snapshot);
    snapshot_unref(snapshot);
}

TEST(the_peak_outlasts_an_exit_of_any_length)
{
    static const int exit_seconds[] = {1, 12, 10 * RECORDER_SNAPSHOTS};

    for (size_t i = 0; i < ARRAY_SIZE(exit_seconds); i++) {
        struct recorder recorder = {0};

        for (int gib = 1; gib <= 50; gib++)
            record(&recorder, 1, (double)gib * GIB);
        record(&recorder, 1, 30.0 * GIB);
        record(&recorder, 1, 30.0 * GIB);
        record(&recorder, 1, 10.0 * GIB);
        for (int second = 0; second < exit_seconds[i]; second++)
            record(&recorder, 0, 0);

        struct summary summary = recorder_summary(&recorder, 1, &UNKNOWN_ENDING);

        assert_true(summary.job->memory.lead->bytes == 50.0 * GIB);
        assert_true(summary.last->seconds == 52 + exit_seconds[i]);
        recorder_clear(&recorder);
    }
}

TEST(an_earlier_drop_is_not_the_exit)
{
    struct recorder recorder = {0};

    record(&recorder, 1, 50.0 * GIB);
    for (int second = 0; second < 20; second++)
        record(&recorder, 1, 30.0 * GIB);
    record(&recorder, 0, 0);
    assert_true(recorder_summary(&recorder, 1, &UNKNOWN_ENDING).job->memory.lead->bytes ==
                30.0 * GIB);
    recorder_clear(&recorder);
}

TEST(a_short_lived_child_is_not_the_exit)
{
    static const size_t processes[] = {3, 2, 3, 3, 1, 0};
    struct recorder recorder = {0};

    for (size_t i = 0; i < ARRAY_SIZE(processes); i++)
        record(&recorder, processes[i], GIB);
    assert_true(recorder_summary(&recorder, 1, &UNKNOWN_ENDING).settled->seconds == 3);
    recorder_clear(&recorder);
}

TEST(a_child_that_ends_during_slow_growth_is_not_the_exit)
{
    struct recorder recorder = {0};

    record(&recorder, 3, MIB);
    for (int second = 1; second <= 6; second++)
        record(&recorder, 2, (1 + 0.6 * second) * MIB);
    record(&recorder, 0, 0);
    assert_true(recorder_summary(&recorder, 1, &UNKNOWN_ENDING).settled->seconds == 6);
    recorder_clear(&recorder);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_peak_outlasts_an_exit_of_any_length),
        cmocka_unit_test(an_earlier_drop_is_not_the_exit),
        cmocka_unit_test(a_short_lived_child_is_not_the_exit),
        cmocka_unit_test(a_child_that_ends_during_slow_growth_is_not_the_exit),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
