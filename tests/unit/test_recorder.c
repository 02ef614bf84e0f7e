/* Which moment of a watched tree its summary describes. */
#include "unit.h"

#include <stdlib.h>

#include "base/macros.h"
#include "watch/recorder.h"

/* One a second. With no processes, the tree has gone. `bytes` has the first `count` signals. */
static void record_series(struct recorder *recorder, size_t processes, const double *bytes,
                          size_t count)
{
    static const enum signal signals[] = {SIGNAL_HOST, SIGNAL_DEVICE, SIGNAL_DEVICE_POOL};
    struct snapshot *snapshot = snapshot_new();

    assert_non_null(snapshot);
    snapshot->seconds = recorder->last ? recorder->last->seconds + 1 : 0;
    if (processes) {
        snapshot->series.items = malloc(count * sizeof(*snapshot->series.items));
        snapshot->jobs.items = malloc(sizeof(*snapshot->jobs.items));
        assert_true(snapshot->series.items && snapshot->jobs.items);
        for (size_t i = 0; i < count; i++)
            snapshot->series.items[i] = (struct series_view){
                .verdict = {.signal = signals[i], .limit_bytes = 1000 * GIB}, .bytes = bytes[i]};
        *snapshot->jobs.items = (struct job_view){
            .memory = {.series = {.items = snapshot->series.items, .count = count},
                       .lead = snapshot->series.items},
            .process_count = processes,
        };
        snapshot->jobs.count = 1;
    }
    recorder_add(recorder, snapshot);
    snapshot_unref(snapshot);
}

static void record(struct recorder *recorder, size_t processes, double bytes)
{
    record_series(recorder, processes, &bytes, 1);
}

/* The second that the summary describes, of a job that exits after these rows. Each has the GiB of
 * the host, the GPU and the tensors. */
static double settled_second(const double (*rows)[3], size_t count)
{
    struct recorder recorder = {0};

    for (size_t i = 0; i < count; i++)
        record_series(&recorder, 1,
                      (double[]){rows[i][0] * GIB, rows[i][1] * GIB, rows[i][2] * GIB}, 3);
    record(&recorder, 0, 0);

    double seconds = recorder_summary(&recorder, 1, &UNKNOWN_ENDING).settled->seconds;

    recorder_clear(&recorder);
    return seconds;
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

TEST(a_late_figure_from_nvml_does_not_hide_the_exit)
{
    static const double tensors_go[][3] = {{4, 76, 75}, {4, 78, 79}, {4, 78, 0}, {4, 80, 0}};
    static const double host_goes[][3] = {
        {9, 76, 0}, {9, 77, 0}, {2, 77, 0}, {2, 78, 0}, {2, 79, 0}};

    assert_true(settled_second(tensors_go, ARRAY_SIZE(tensors_go)) == 1);
    assert_true(settled_second(host_goes, ARRAY_SIZE(host_goes)) == 1);
}

TEST(a_fall_that_growth_outdoes_or_outlasts_is_not_the_exit)
{
    static const double outdoes[][3] = {{5, 30, 20}, {4, 30, 20}, {4, 80, 20}};
    static const double outlasts[][3] = {{4, 70, 60}, {4, 70, 9}, {4, 71, 9},
                                         {4, 72, 9},  {4, 73, 9}, {4, 74, 9}};
    static const double swings[][3] = {{4, 70, 60}, {4, 72, 20}, {4, 74, 25}, {4, 76, 22}};
    static const double host_grows[][3] = {{4, 70, 60}, {4, 70, 9}, {5, 71, 9}};

    assert_true(settled_second(outdoes, ARRAY_SIZE(outdoes)) == 2);
    assert_true(settled_second(outlasts, ARRAY_SIZE(outlasts)) == 5);
    assert_true(settled_second(swings, ARRAY_SIZE(swings)) == 3);
    assert_true(settled_second(host_grows, ARRAY_SIZE(host_grows)) == 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_peak_outlasts_an_exit_of_any_length),
        cmocka_unit_test(an_earlier_drop_is_not_the_exit),
        cmocka_unit_test(a_short_lived_child_is_not_the_exit),
        cmocka_unit_test(a_child_that_ends_during_slow_growth_is_not_the_exit),
        cmocka_unit_test(a_late_figure_from_nvml_does_not_hide_the_exit),
        cmocka_unit_test(a_fall_that_growth_outdoes_or_outlasts_is_not_the_exit),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
