/* Nothing is missed about a job that rests, or a process of which only a part is read again. */
#include "scripted_node.h"

static struct scripted_process *start_resting(void)
{
    struct scripted_process *process = START(.anon.now = 1);

    play(MINUTE);
    assert_null(find_process(process));
    return process;
}

TEST(a_change_in_any_kind_of_memory_shows_at_the_next_tick)
{
    struct scripted_process *processes[] = {start_resting(), start_resting(), start_resting()};

    processes[0]->anon.now = 100;
    processes[1]->shmem.now = 100;
    processes[2]->gpu[0].now = 100;
    play_ticks(1);
    assert_near(job_mib(processes[0]), 100, 0);
    assert_near(job_mib(processes[1]), 101, 0);
    assert_near(find_process(processes[2])->memory.usage.device_bytes, 100 * MIB, 0);
}

TEST(a_uvm_event_alone_wakes_it)
{
    node.has_uvm = true;

    struct scripted_process *process = start_resting();

    send_uvm_event(process, (struct uvm_event){0});
    play_ticks(1);
    assert_non_null(find_process(process));
}

TEST(a_rise_in_descriptors_alone_is_warned_of)
{
    struct scripted_process *process = start_resting();

    node.descriptor_limit = 1000;
    process->descriptors.per_hour = 3000;
    play(19 * MINUTE);
    assert_int_equal(only_episode()->limit_kind, LIMIT_DESCRIPTORS);
}

TEST(a_child_joins_it_and_finds_all_its_members)
{
    struct scripted_process *parent = START(.anon.now = 1);
    struct scripted_process *sibling = START(.parent = parent, .anon.now = 2);

    play(MINUTE);

    struct scripted_process *child = START(.parent = parent, .anon.now = 100);

    play_ticks(1);
    assert_int_equal(job_of(child)->process_count, 3);
    assert_near(job_mib(child), 103, 0);
    exit_process(sibling);
    play_ticks(1);
    assert_near(job_mib(child), 101, 0);
}

TEST(it_outlives_its_first_process_and_ends_with_its_last)
{
    struct scripted_process *parent = START(.anon.now = 1);
    struct scripted_process *orphan = START(.parent = parent, .anon.now = 1);
    struct scripted_process *loner = start_resting();

    exit_process(parent);
    exit_process(loner);
    catch_up();
    assert_int_equal(node.snapshot->processes_seen, 1);
    play(MINUTE);
    orphan->anon.now = 100;
    play_ticks(1);
    assert_ptr_equal(job_of(orphan), find_job("1000-100000"));
    assert_int_equal(job_of(orphan)->process_count, 1);
}

TEST(an_exec_or_a_reused_pid_is_another_process)
{
    struct scripted_process *execs = start_resting(), *dies = start_resting();

    exec_process(execs, 100);
    exit_process(dies);

    struct scripted_process *heir = START(.pid = dies->pid, .anon.now = 200);

    play_ticks(1);
    assert_near(job_mib(execs), 100, 0);
    assert_near(job_mib(heir), 200, 0);
    assert_int_equal(node.snapshot->processes_seen, 2);
}

TEST(a_move_to_a_cgroup_is_found_at_its_review)
{
    struct scripted_process *trainer = START(.cgroup = SLURM_JOB(1), .anon.now = 100);
    struct scripted_process *adopted = start_resting();

    adopted->cgroup = SLURM_JOB(1);
    play_ticks(720 - (node.ticks + (size_t)adopted->pid) % 720 - 1);
    assert_int_equal(job_of(trainer)->process_count, 1);
    play_ticks(1);
    assert_int_equal(job_of(trainer)->process_count, 2);
}

TEST(its_shared_memory_is_not_put_down_to_the_node)
{
    struct scripted_process *process = START(.shmem.now = 3);

    node.files.now = 50;
    for (int i = 0; i < 3; i++) {
        play(MINUTE);
        assert_near(find_job("node")->memory.usage.host.shmem_bytes, 50 * MIB, 0);
        process->shmem.now--;
    }
}

TEST(what_the_listing_hides_of_a_busy_process_shows_at_once)
{
    struct scripted_process *busy = START(.anon = {100, 10});

    play(MINUTE);
    for (int i = 1; i < 4; i++) {
        busy->unlisted.shmem_bytes = (double)i * MIB;
        play_ticks(1);
        assert_near(find_process(busy)->memory.usage.host.shmem_bytes, i * MIB, 0);
    }
    for (int i = 3; i >= 0; i--) {
        busy->unlisted.swap_bytes = (double)i * MIB;
        play_ticks(1);
        assert_near(find_process(busy)->memory.usage.host.swap_bytes, i * MIB, 0);
    }
}

TEST(a_busy_processs_new_owner_shows_at_once)
{
    struct scripted_process *busy = START(.anon = {100, 10});

    play(MINUTE);
    busy->uid = 1000;
    play_ticks(1);
    assert_int_equal(job_of(busy)->description.owner_uid, 1000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        NODE_TEST(a_change_in_any_kind_of_memory_shows_at_the_next_tick),
        NODE_TEST(a_uvm_event_alone_wakes_it),
        NODE_TEST(a_rise_in_descriptors_alone_is_warned_of),
        NODE_TEST(a_child_joins_it_and_finds_all_its_members),
        NODE_TEST(it_outlives_its_first_process_and_ends_with_its_last),
        NODE_TEST(an_exec_or_a_reused_pid_is_another_process),
        NODE_TEST(a_move_to_a_cgroup_is_found_at_its_review),
        NODE_TEST(its_shared_memory_is_not_put_down_to_the_node),
        NODE_TEST(what_the_listing_hides_of_a_busy_process_shows_at_once),
        NODE_TEST(a_busy_processs_new_owner_shows_at_once),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
