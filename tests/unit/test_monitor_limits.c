/* Which limit a job reaches first, and when. */
#include "scripted_node.h"

#include <math.h>
#include <string.h>

static void assert_limit(const struct scripted_process *process, enum limit_kind kind, double hours)
{
    assert_string_equal(limit_kind_names[job_of(process)->memory.lead->limit_kind],
                        limit_kind_names[kind]);
    assert_near(verdict_of(process)->seconds_to_limit / HOUR, hours, 0.02);
}

TEST(the_time_left_in_a_cgroup_is_the_time_until_the_kill)
{
    struct scripted_process *trainer =
        START(.cgroup = SLURM_JOB(1) "/step_0", .anon = {1000, 1000});

    ADD_CGROUP(.path = SLURM_JOB(1), .limit_mib = 6000);
    play(HOUR);
    assert_limit(trainer, LIMIT_CGROUP, 4);
    assert_near(verdict_of(trainer)->limit_bytes / MIB, 6000, 0);
    play(verdict_of(trainer)->seconds_to_limit - MINUTE);
    assert_true(trainer->alive);
    play(2 * MINUTE);
    assert_false(trainer->alive);
}

TEST(the_cgroups_that_count_are_those_of_the_process_that_grows)
{
    struct scripted_process *leaker = START(.cgroup = SLURM_JOB(1) "/step_1", .anon = {1000, 1000});

    START(.cgroup = SLURM_JOB(1) "/step_0", .anon.now = 9000);
    ADD_CGROUP(.path = SLURM_JOB(1) "/step_0", .limit_mib = 9100);
    ADD_CGROUP(.path = SLURM_JOB(1) "/step_1", .limit_mib = 4000);
    play(HOUR);
    assert_limit(leaker, LIMIT_CGROUP, 2);
}

TEST(the_node_comes_first_when_others_have_taken_its_memory)
{
    struct scripted_process *trainer = START(.cgroup = SLURM_JOB(1), .anon = {1000, 1000});

    node.total_mib = 20500;
    ADD_CGROUP(.path = SLURM_JOB(1), .limit_mib = 12000);
    play(HOUR);
    assert_limit(trainer, LIMIT_CGROUP, 10);
    START(.anon.now = 15000);
    play_ticks(1);
    assert_limit(trainer, LIMIT_NODE, 3);
}

TEST(a_given_limit_stands_in_for_the_others)
{
    struct scripted_process *trainer = START(.cgroup = SLURM_JOB(1), .anon = {1000, 1000});

    ADD_CGROUP(.path = SLURM_JOB(1), .limit_mib = 3000);
    node.options.limit_bytes = 9000 * MIB;
    play(HOUR);
    assert_limit(trainer, LIMIT_GIVEN, 7);
}

TEST(a_changed_limit_is_seen_in_ten_minutes_and_at_once_while_growing)
{
    struct scripted_process *trainer = START(.cgroup = SLURM_JOB(1), .anon.now = 1000);
    struct scripted_cgroup *cgroup = ADD_CGROUP(.path = SLURM_JOB(1), .limit_mib = 9000);

    play_ticks(1);
    assert_near(verdict_of(trainer)->limit_bytes / MIB, 9000, 0);
    assert_true(isnan(verdict_of(trainer)->seconds_to_limit));
    cgroup->limit_mib = 8000;
    play(10 * MINUTE);
    assert_near(verdict_of(trainer)->limit_bytes / MIB, 8000, 0);

    trainer->anon.per_hour = 1000;
    play(HOUR);
    cgroup->limit_mib = 7000;
    play_ticks(1);
    assert_limit(trainer, LIMIT_CGROUP, 5);
}

static size_t reads_in_an_hour(void)
{
    size_t before = node.limit_reads;

    play(HOUR);
    return node.limit_reads - before;
}

TEST(the_less_room_there_is_the_more_often_it_is_read)
{
    struct scripted_cgroup *cgroup = ADD_CGROUP(.path = SLURM_JOB(1), .limit_mib = 100000);

    START(.cgroup = SLURM_JOB(1), .anon.now = 1000);
    assert_in_range(reads_in_an_hour(), 6, 7);
    cgroup->limit_mib = 2000;
    assert_in_range(reads_in_an_hour(), 40, 60);
    cgroup->limit_mib = 1200;
    assert_in_range(reads_in_an_hour(), 700, 720);
}

TEST(a_quick_rise_has_the_limit_read_at_once)
{
    struct scripted_process *trainer = START(.cgroup = SLURM_JOB(1), .anon.now = 1000);
    struct scripted_cgroup *cgroup = ADD_CGROUP(.path = SLURM_JOB(1));

    play(MINUTE);
    cgroup->limit_mib = 2000;
    trainer->anon.now = 1050;
    play_ticks(1);
    assert_near(verdict_of(trainer)->limit_bytes / MIB, 2000, 0);
}

static void assert_unknown(const struct scripted_process *process, enum limit_kind kind)
{
    assert_int_equal(verdict_of(process)->trend.state, STATE_GROWING);
    assert_int_equal(job_of(process)->finding.unknown_limits, LIMIT_BIT(kind));
    assert_int_equal(job_of(process)->memory.lead->limit_kind, LIMIT_NONE);
    assert_int_equal(verdict_of(process)->risk.level, RISK_UNKNOWN);
    assert_true(isnan(verdict_of(process)->seconds_to_limit));
    assert_non_null(strstr(node.episodes.items[0].words.evidence, "could not be read"));
}

TEST(the_nodes_limit_does_not_stand_in_for_a_cgroups_that_cannot_be_read)
{
    struct scripted_process *trainer = START(.cgroup = SLURM_JOB(1), .anon = {1000, 1000});

    ADD_CGROUP(.path = SLURM_JOB(1), .limit_mib = 6000, .unreadable = true);
    play(HOUR);
    assert_unknown(trainer, LIMIT_CGROUP);
}

TEST(nor_for_a_dev_shm_whose_use_cannot_be_told)
{
    struct scripted_process *trainer = START(.shmem = {500, 1000}, .in_memfd = true);

    node.dev_shm_mib = 64;
    node.dev_shm_closed = true;
    play(HOUR);
    assert_unknown(trainer, LIMIT_DEV_SHM);
}

TEST(address_space_comes_first_if_it_rises_faster_than_memory)
{
    struct scripted_process *trainer =
        START(.anon = {1000, 100}, .reserved = {0, 900}, .address_limit_mib = 7000);

    play(HOUR);
    assert_limit(trainer, LIMIT_ADDRESS_SPACE, 5);
}

TEST(managed_memory_has_the_room_of_the_gpu_and_of_the_host)
{
    struct scripted_process *trainer =
        START(.cgroup = SLURM_JOB(1), .anon.now = 1000, .gpu[0].now = GPU_MIB - 2000);

    node.has_uvm = true;
    ADD_CGROUP(.path = SLURM_JOB(1), .limit_mib = 2600);
    play_ticks(1);
    for (uint64_t i = 1; i <= 360; i++) {
        send_uvm_event(trainer, (struct uvm_event){
                                    .operation = UVM_MANAGE, .base = i << 30, .length = 2 * MIB});
        play(10);
    }
    assert_int_equal(verdict_of(trainer)->signal, SIGNAL_UVM_MANAGED);
    assert_limit(trainer, LIMIT_CGROUP, 5);
}

TEST(dev_shm_comes_first_while_the_growth_is_there)
{
    struct scripted_process *trainer = START(.anon.now = 1000, .shmem = {0, 1000});

    node.dev_shm_mib = 4000;
    play(HOUR);
    assert_int_equal(verdict_of(trainer)->cause, CAUSE_SHARED_MEMORY);
    assert_limit(trainer, LIMIT_DEV_SHM, 3);

    trainer->shmem.per_hour = 0;
    play(HOUR);
    assert_int_equal(job_of(trainer)->memory.lead->limit_kind, LIMIT_NODE);
}

TEST(shared_memory_elsewhere_does_not_fill_dev_shm)
{
    struct scripted_process *trainer =
        START(.anon.now = 1000, .shmem = {0, 1000}, .in_memfd = true);

    node.dev_shm_mib = 64;
    node.total_mib = 10500;
    play(HOUR);
    assert_limit(trainer, LIMIT_NODE, 8);
}

TEST(descriptors_come_first_where_each_batch_keeps_one)
{
    struct scripted_process *trainer =
        START(.anon.now = 1000, .shmem = {0, 1000}, .descriptors = {24, 200});

    node.descriptor_limit = 1024;
    play(HOUR);
    assert_limit(trainer, LIMIT_DESCRIPTORS, 4);
}

TEST(a_gpus_room_is_what_everyone_has_left_of_it)
{
    struct scripted_process *trainer = START(.anon.now = 1000, .gpu[0] = {10000, 1000});

    START(.gpu[0].now = GPU_MIB - 16000);
    play(HOUR);
    assert_limit(trainer, LIMIT_DEVICE, 5);
}

TEST(the_signal_that_runs_out_first_leads_and_not_the_fastest)
{
    struct scripted_process *trainer = START(.anon = {1000, 5000}, .gpu[1] = {GPU_MIB - 1500, 500});

    play(HOUR);
    assert_int_equal(verdict_of(trainer)->signal, SIGNAL_DEVICE);
    assert_limit(trainer, LIMIT_DEVICE, 2);
    assert_int_equal(node.episodes.count, 1);
    assert_string_equal(node.episodes.items[0].device, GPU_1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        NODE_TEST(the_time_left_in_a_cgroup_is_the_time_until_the_kill),
        NODE_TEST(the_cgroups_that_count_are_those_of_the_process_that_grows),
        NODE_TEST(the_node_comes_first_when_others_have_taken_its_memory),
        NODE_TEST(a_given_limit_stands_in_for_the_others),
        NODE_TEST(a_changed_limit_is_seen_in_ten_minutes_and_at_once_while_growing),
        NODE_TEST(the_less_room_there_is_the_more_often_it_is_read),
        NODE_TEST(a_quick_rise_has_the_limit_read_at_once),
        NODE_TEST(the_nodes_limit_does_not_stand_in_for_a_cgroups_that_cannot_be_read),
        NODE_TEST(nor_for_a_dev_shm_whose_use_cannot_be_told),
        NODE_TEST(address_space_comes_first_if_it_rises_faster_than_memory),
        NODE_TEST(managed_memory_has_the_room_of_the_gpu_and_of_the_host),
        NODE_TEST(dev_shm_comes_first_while_the_growth_is_there),
        NODE_TEST(shared_memory_elsewhere_does_not_fill_dev_shm),
        NODE_TEST(descriptors_come_first_where_each_batch_keeps_one),
        NODE_TEST(a_gpus_room_is_what_everyone_has_left_of_it),
        NODE_TEST(the_signal_that_runs_out_first_leads_and_not_the_fastest),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
