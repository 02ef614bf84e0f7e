/* When episodes begin, and how they end. */
#include "scripted_node.h"

#include <math.h>

static double wall_now(void)
{
    return WALL_AT_BOOT + node.seconds;
}

TEST(ten_healthy_hours_have_no_episode)
{
    struct scripted_process *trainer =
        START(.cgroup = SLURM_JOB(1), .anon = {200, 24000}, .gpu[0].now = 70000);

    play(20 * MINUTE);
    assert_int_equal(verdict_of(trainer)->trend.state, STATE_UNKNOWN);
    trainer->anon.per_hour = 0;
    for (int hour = 0; hour < 10; hour++) {
        play(58 * MINUTE);
        trainer->anon.now += 4000; /* A checkpoint */
        play(2 * MINUTE);
        trainer->anon.now -= 4000;
    }
    assert_int_equal(verdict_of(trainer)->trend.state, STATE_STEADY);
    assert_int_equal(node.episodes.count, 0);
}

TEST(growth_is_news_once_and_is_dated)
{
    struct scripted_process *trainer =
        START(.cgroup = SLURM_JOB(1), .script = "train.py", .anon.now = 1000);

    play(2 * HOUR);

    double onset = wall_now();

    trainer->anon.per_hour = 1024;
    play(3 * HOUR);

    const struct episode *episode = only_episode();

    assert_int_equal(node.news.count, 1);
    assert_int_equal(episode->outcome, OUTCOME_ONGOING);
    assert_string_equal(episode->job.id, "1");
    assert_string_equal(episode->description.name, "train.py");
    assert_int_equal(episode->pid, trainer->pid);
    assert_true(fabs(episode->since_wall_seconds - onset) < 2 * MINUTE);
    assert_in_range(episode->detected_wall_seconds - onset, 10 * MINUTE, 15 * MINUTE);
    assert_true(episode->seen_wall_seconds == wall_now() && isnan(episode->ended_wall_seconds));
    assert_near(episode->verdict.trend.rate_bytes_per_second, 1024 * MIB / HOUR, 0.01);
    assert_near(episode->bytes, trainer->anon.now * MIB, 0.001);
    assert_int_equal(node.news.items[0].host_samples.count, BUFFERED_SAMPLES);
}

TEST(growth_that_stops_ends_and_can_begin_again)
{
    struct scripted_process *trainer = START(.anon = {1000, 1024});

    play(HOUR);

    double stop = wall_now();

    trainer->anon.per_hour = 0;
    play(HOUR);
    assert_int_equal(only_episode()->outcome, OUTCOME_STOPPED);
    assert_in_range(only_episode()->ended_wall_seconds - stop, 0, 15 * MINUTE);
    assert_int_equal(only_episode()->verdict.trend.state, STATE_GROWING); /* As it last stood */
    assert_int_equal(node.snapshot->episodes.count, 0);

    trainer->anon.per_hour = 1024;
    play(HOUR);
    assert_int_equal(node.episodes.count, 2);
    assert_int_equal(node.news.count, 3);
}

TEST(a_job_that_exits_while_growing_keeps_its_last_samples)
{
    struct scripted_process *trainer = START(.anon = {1000, 1024}, .gpu = {{100, 0}, {5000, 0}});

    play(HOUR);
    exit_process(trainer);
    play_ticks(1);
    assert_int_equal(only_episode()->outcome, OUTCOME_EXITED);
    assert_true(only_episode()->ended_wall_seconds == wall_now());
    assert_near(node.news.items[1].host_samples.bytes[BUFFERED_SAMPLES - 1],
                trainer->anon.now * MIB, 0.001);
    assert_string_equal(node.news.items[1].device, GPU_1);
}

TEST(an_episode_ends_with_the_level_before_the_exit_and_not_with_an_old_spike)
{
    struct scripted_process *trainer = START(.anon = {1000, 1024});

    play(HOUR / 2);
    trainer->anon.now += 4000;
    play_ticks(1);
    trainer->anon.now -= 4000;
    play(HOUR / 2);

    double bytes = trainer->anon.now * MIB;

    for (int step = 0; step < 3; step++) {
        trainer->anon.now /= 2;
        play_ticks(1);
    }
    exit_process(trainer);
    play_ticks(1);
    assert_int_equal(only_episode()->outcome, OUTCOME_EXITED);
    assert_near(only_episode()->bytes, bytes, 0.001);
}

TEST(an_episode_that_stops_by_a_fall_ends_with_the_level_before_it)
{
    struct scripted_process *trainer = START(.anon = {1000, 1024});

    play(10 * HOUR);
    trainer->anon = (struct amount){.now = 300};
    play(5 * HOUR);
    assert_int_equal(only_episode()->outcome, OUTCOME_STOPPED);
    assert_near(only_episode()->bytes, 11240.0 * MIB, 0.005);
}

TEST(a_gpu_that_takes_over_in_an_exit_brings_its_own_level)
{
    struct scripted_process *trainer = START(.anon.now = 1000, .gpu = {{9000, 1024}, {8000, 1024}});

    play(HOUR);
    trainer->gpu[0].now = 1000;
    trainer->gpu[1].now = 2000;
    START(.gpu[1].now = 30000, .leads_session = true);
    play_ticks(2);
    exit_process(trainer);
    play_ticks(1);
    assert_string_equal(only_episode()->device, GPU_1);
    assert_near(only_episode()->bytes, 9024.0 * MIB, 0.001);
}

/* Plays up to the first tick at which the job no longer grows. */
static struct scripted_process *stop_growing(void)
{
    struct scripted_process *trainer = START(.anon = {1000, 1024});

    play(HOUR);
    trainer->anon.per_hour = 0;
    for (int i = 0; i < 720 && verdict_of(trainer)->trend.state == STATE_GROWING; i++)
        play_ticks(1);
    return trainer;
}

TEST(a_job_that_goes_within_four_ticks_of_its_growth_has_exited)
{
    struct scripted_process *trainer = stop_growing();

    play_ticks(3);
    exit_process(trainer);
    play_ticks(1);
    assert_int_equal(only_episode()->outcome, OUTCOME_EXITED);
}

TEST(one_that_stays_longer_has_stopped_when_it_last_grew)
{
    stop_growing();
    play_ticks(4);
    assert_int_equal(only_episode()->outcome, OUTCOME_STOPPED);
    assert_true(only_episode()->ended_wall_seconds == wall_now() - 25);
}

TEST(a_kill_ends_the_episode_and_is_counted_for_an_hour)
{
    struct scripted_process *trainer = START(.cgroup = SLURM_JOB(1), .anon = {1000, 1000});

    ADD_CGROUP(.path = SLURM_JOB(1), .limit_mib = 3000);
    play(2 * HOUR + MINUTE);
    assert_false(trainer->alive);
    assert_int_equal(only_episode()->outcome, OUTCOME_OOM_KILLED);
    assert_int_equal(only_episode()->verdict.trend.state, STATE_GROWING);
    assert_int_equal(only_episode()->limit_kind, LIMIT_CGROUP);
    play(58 * MINUTE);
    assert_int_equal(node.snapshot->oom_counts.count, 1);
    assert_string_equal(node.snapshot->oom_counts.items[0].job.id, "1");
    play(2 * MINUTE);
    assert_int_equal(node.snapshot->oom_counts.count, 0);
}

TEST(a_kill_of_a_process_that_was_never_listed_is_an_episode_within_a_second)
{
    play(MINUTE);

    double killed = node.seconds;

    oom_kill(START(.cgroup = SLURM_JOB(2), .comm = "greedy"));
    play_ticks(1);
    assert_true(node.seconds == killed + 1);
    assert_int_equal(only_episode()->outcome, OUTCOME_OOM_KILLED);
    assert_string_equal(only_episode()->job.id, "2");
    assert_string_equal(only_episode()->comm, "greedy");
    assert_int_equal(only_episode()->verdict.trend.state, STATE_UNKNOWN);
}

static void assert_killed_job_is(const char *id, uid_t uid)
{
    assert_int_equal(only_episode()->outcome, OUTCOME_OOM_KILLED);
    assert_string_equal(only_episode()->job.id, id);
    assert_true(only_episode()->description.has_owner);
    assert_int_equal(only_episode()->description.owner_uid, uid);
}

TEST(a_victim_that_is_gone_before_we_look_has_its_job_and_its_owner)
{
    play(MINUTE);
    oom_kill(START(.cgroup = SLURM_JOB(2), .cgroup_unreadable = true, .comm = "greedy", .uid = 7));
    play_ticks(1);
    assert_killed_job_is("2", 7);
    assert_string_equal(only_episode()->description.name, "greedy");
    assert_string_equal(only_episode()->description.user, "trainer");
}

TEST(a_victim_in_a_job_too_small_to_judge_has_its_owner)
{
    struct scripted_process *small = START(.cgroup = SLURM_JOB(2), .anon.now = 1, .uid = 7);

    play(MINUTE);
    oom_kill(small);
    play_ticks(1);
    assert_killed_job_is("2", 7);
}

TEST(a_job_in_which_only_root_was_listed_is_its_victims)
{
    struct scripted_process *stepd = START(.cgroup = SLURM_JOB(2), .anon.now = 1000);

    play(MINUTE);
    oom_kill(START(.parent = stepd, .cgroup = SLURM_JOB(2), .uid = 7));
    oom_kill(stepd);
    play_ticks(1);
    assert_killed_job_is("2", 7);
}

TEST(a_victim_that_was_listed_on_its_way_into_a_job_belongs_to_that_job)
{
    play(MINUTE);

    struct scripted_process *task = START(.cgroup = "/system.slice/launcher.service", .uid = 7);

    play_ticks(1);
    task->cgroup = SLURM_JOB(2);
    oom_kill(task);
    play_ticks(1);
    assert_killed_job_is("2", 7);
}

TEST(a_kill_in_a_job_of_two_users_is_neither_ones)
{
    struct scripted_process *first = START(.cgroup = SLURM_JOB(2), .anon.now = 1000, .uid = 7);

    START(.cgroup = SLURM_JOB(2), .anon.now = 1000, .uid = 8);
    play(MINUTE);
    oom_kill(first);
    play_ticks(1);
    assert_false(only_episode()->description.has_owner);
}

TEST(kills_in_quick_succession_are_one_episode_and_each_is_counted_once)
{
    struct scripted_process *trainer = START(.cgroup = SLURM_JOB(1), .anon = {1000, 1000});
    struct scripted_process *workers[3];

    for (size_t i = 0; i < ARRAY_SIZE(workers); i++)
        workers[i] = START(.parent = trainer, .forked = true);
    play(HOUR);
    oom_kill(workers[0]);
    oom_kill(workers[0]); /* Its second thread */
    play_ticks(5);
    oom_kill(workers[1]);
    play_ticks(5);
    assert_int_equal(only_episode()->pid, workers[0]->pid);
    assert_near(node.snapshot->oom_counts.items[0].kills, 2, 0);

    /* The job lives on and still grows, which is a new episode. */
    play(10 * MINUTE);
    oom_kill(workers[2]);
    play_ticks(1);
    assert_int_equal(node.episodes.count, 2);
    assert_int_equal(node.episodes.items[1].outcome, OUTCOME_OOM_KILLED);
    assert_int_equal(node.episodes.items[1].verdict.trend.state, STATE_GROWING);
}

TEST(kills_beyond_the_cap_are_counted_as_dropped)
{
    play_ticks(1);
    for (int i = 0; i < 260; i++)
        oom_kill(START(.anon.now = 1));
    play_ticks(1);
    assert_int_equal(node.episodes.count, 256);
    assert_near(node.snapshot->dropped[DROP_QUEUE_FULL], 4, 0);
}

TEST(missed_ticks_are_not_made_up_for_and_end_no_episode)
{
    START(.anon = {1000, 1000});
    play(HOUR);
    pass_time(10 * MINUTE + 2);

    size_t ticks = node.ticks;

    play(MINUTE);
    assert_int_equal(node.ticks - ticks, 14);
    assert_true(fmod(node.seconds, 5) == 0);
    assert_int_equal(only_episode()->outcome, OUTCOME_ONGOING);
}

TEST(catching_up_records_ends_and_kills_at_once)
{
    struct scripted_process *exits = START(.cgroup = SLURM_JOB(1), .anon = {1000, 1024});
    struct scripted_process *killed = START(.cgroup = SLURM_JOB(2), .anon.now = 1000);

    play(HOUR);
    pass_time(2);
    exit_process(exits);
    catch_up();
    assert_int_equal(only_episode()->outcome, OUTCOME_EXITED);
    assert_true(only_episode()->ended_wall_seconds == wall_now());
    oom_kill(killed);
    catch_up();
    assert_int_equal(node.episodes.count, 2);
    assert_int_equal(node.episodes.items[1].outcome, OUTCOME_OOM_KILLED);
    play(MINUTE);
    assert_int_equal(node.news.count, 3);
}

TEST(catching_up_takes_no_sample_and_ends_no_job_that_goes_on)
{
    struct scripted_process *first = START(.cgroup = SLURM_JOB(1), .anon = {1000, 1024});

    play(HOUR);

    double last_tick = node.seconds, mib = job_mib(first);

    first->anon.now += 5000;
    for (int i = 0; i < 100; i++) {
        pass_time(0.01);
        catch_up();
    }
    assert_near(job_mib(first), mib, 0);
    exit_process(first);
    START(.cgroup = SLURM_JOB(1), .anon = {mib, 1024});
    catch_up();
    play_ticks(1);
    assert_near(node.seconds, last_tick + 5, 1e-9);
    assert_int_equal(node.news.count, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        NODE_TEST(ten_healthy_hours_have_no_episode),
        NODE_TEST(growth_is_news_once_and_is_dated),
        NODE_TEST(growth_that_stops_ends_and_can_begin_again),
        NODE_TEST(a_job_that_exits_while_growing_keeps_its_last_samples),
        NODE_TEST(an_episode_ends_with_the_level_before_the_exit_and_not_with_an_old_spike),
        NODE_TEST(an_episode_that_stops_by_a_fall_ends_with_the_level_before_it),
        NODE_TEST(a_gpu_that_takes_over_in_an_exit_brings_its_own_level),
        NODE_TEST(a_job_that_goes_within_four_ticks_of_its_growth_has_exited),
        NODE_TEST(one_that_stays_longer_has_stopped_when_it_last_grew),
        NODE_TEST(a_kill_ends_the_episode_and_is_counted_for_an_hour),
        NODE_TEST(a_kill_of_a_process_that_was_never_listed_is_an_episode_within_a_second),
        NODE_TEST(a_victim_that_is_gone_before_we_look_has_its_job_and_its_owner),
        NODE_TEST(a_victim_in_a_job_too_small_to_judge_has_its_owner),
        NODE_TEST(a_job_in_which_only_root_was_listed_is_its_victims),
        NODE_TEST(a_victim_that_was_listed_on_its_way_into_a_job_belongs_to_that_job),
        NODE_TEST(a_kill_in_a_job_of_two_users_is_neither_ones),
        NODE_TEST(kills_in_quick_succession_are_one_episode_and_each_is_counted_once),
        NODE_TEST(kills_beyond_the_cap_are_counted_as_dropped),
        NODE_TEST(missed_ticks_are_not_made_up_for_and_end_no_episode),
        NODE_TEST(catching_up_records_ends_and_kills_at_once),
        NODE_TEST(catching_up_takes_no_sample_and_ends_no_job_that_goes_on),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
