/* Which processes and jobs are judged and exported, and how often each is read. */
#include "scripted_node.h"

TEST(large_processes_and_gpu_users_are_exported_and_small_ones_only_counted)
{
    struct scripted_process *small = START(.anon.now = 15);
    struct scripted_process *large = START(.anon.now = 16);
    struct scripted_process *on_gpu = START(.anon.now = 1, .gpu[0].now = 500);

    play(HOUR);
    assert_null(find_process(small));
    assert_true(job_of(large) && job_of(on_gpu));
    assert_int_equal(node.snapshot->processes_seen, 3);
    assert_int_equal(node.snapshot->jobs.count, 3); /* With the node */
}

TEST(a_small_process_is_exported_at_the_tick_that_it_is_found_to_grow)
{
    struct scripted_process *small = START(.anon = {1, 120});

    node.options.detector = (struct detector_options){60, 1 * MIB};
    play_ticks(1);
    for (int i = 0; i < 720 && !find_job("1000-100000"); i++)
        play_ticks(1);
    assert_true(small->anon.now < 16);
    assert_int_equal(verdict_of(small)->trend.state, STATE_GROWING);
    assert_int_not_equal(job_of(small)->memory.lead->previous_state, STATE_GROWING);
}

TEST(at_the_cap_the_growing_come_first_then_gpu_users_then_the_largest)
{
    struct scripted_process *leaker = START(.anon = {20, 300});
    struct scripted_process *on_gpu = START(.anon.now = 20, .gpu[0].now = 500);
    struct scripted_process *largest = START(.anon.now = 9000);

    START(.anon.now = 5000);
    START(.anon.now = 7000);
    node.options.max_series = 3;
    play(10 * MINUTE);
    assert_null(find_process(leaker));
    assert_near(node.snapshot->dropped[DROP_SERIES_CAP], 2 * 2, 0); /* As processes and as jobs */

    play(HOUR);
    assert_int_equal(node.snapshot->processes.count, 3);
    assert_true(job_of(leaker) && job_of(on_gpu) && job_of(largest));
    assert_near(node.snapshot->dropped[DROP_SERIES_CAP], 2 * 3, 0);
}

TEST(a_leak_is_found_among_more_large_processes_than_can_be_judged)
{
    for (int i = 0; i < 140; i++)
        START(.anon.now = 1000);

    struct scripted_process *leaker = START(.anon = {20, 600});

    node.options.max_series = 2;
    play(40 * MINUTE);
    assert_int_equal(verdict_of(leaker)->trend.state, STATE_GROWING);
}

TEST(two_of_like_size_do_not_take_turns_at_the_last_place)
{
    struct scripted_process *holder = START(.anon.now = 1000);
    struct scripted_process *rival = START(.anon.now = 900);

    node.options.max_series = 1;
    play_ticks(1);
    rival->anon.now = 1200;
    play(MINUTE);
    assert_non_null(find_process(holder));
    rival->anon.now = 1300;
    play_ticks(1);
    assert_true(find_process(rival) && !find_process(holder));
}

TEST(a_process_that_shrinks_for_a_while_keeps_its_verdict)
{
    struct scripted_process *process = START(.anon.now = 100);

    play(HOUR);
    process->anon.now = 1;
    play(MINUTE);
    assert_null(find_process(process));
    process->anon.now = 100;
    play_ticks(1);
    assert_int_equal(verdict_of(process)->trend.state, STATE_STEADY);

    process->anon.now = 1;
    play(HOUR);
    process->anon.now = 100;
    play_ticks(1);
    assert_int_equal(verdict_of(process)->trend.state, STATE_UNKNOWN);
}

TEST(only_a_process_that_has_changed_is_read_at_every_tick)
{
    struct scripted_process *busy = START(.anon = {100, 10});
    struct scripted_process *asleep = START(.anon.now = 100);
    struct scripted_process *small = START(.anon.now = 1);

    play(HOUR);
    assert_int_equal(busy->status_reads + busy->statm_reads, node.ticks);
    assert_in_range(busy->status_reads, 60, 62);
    assert_int_equal(asleep->statm_reads + small->statm_reads, 0);
    assert_in_range(asleep->status_reads, 60, 62);
    assert_in_range(small->status_reads, 2, 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        NODE_TEST(large_processes_and_gpu_users_are_exported_and_small_ones_only_counted),
        NODE_TEST(a_small_process_is_exported_at_the_tick_that_it_is_found_to_grow),
        NODE_TEST(at_the_cap_the_growing_come_first_then_gpu_users_then_the_largest),
        NODE_TEST(a_leak_is_found_among_more_large_processes_than_can_be_judged),
        NODE_TEST(two_of_like_size_do_not_take_turns_at_the_last_place),
        NODE_TEST(a_process_that_shrinks_for_a_while_keeps_its_verdict),
        NODE_TEST(only_a_process_that_has_changed_is_read_at_every_tick),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
