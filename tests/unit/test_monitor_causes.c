/* A job's footprint, why it grows, and in which process. */
#include "scripted_node.h"

#include <math.h>

static void assert_grows(const struct verdict *verdict, enum cause cause, double mib_per_hour)
{
    assert_int_equal(verdict->trend.state, STATE_GROWING);
    assert_string_equal(cause_names[verdict->cause], cause_names[cause]);
    assert_near(verdict->trend.rate_bytes_per_second * HOUR / MIB, mib_per_hour, 0.05);
}

TEST(the_process_that_grows_fastest_is_named)
{
    struct scripted_process *trainer = START(.anon = {8000, 100});
    struct scripted_process *logger =
        START(.parent = trainer, .comm = "logger", .anon = {100, 700});

    play(HOUR);
    assert_grows(verdict_of(trainer), CAUSE_ANONYMOUS, 800);
    assert_int_equal(job_of(trainer)->main_pid, trainer->pid);
    assert_int_equal(job_of(trainer)->finding.pid, logger->pid);
    assert_string_equal(node.episodes.items[0].comm, "logger");
}

TEST(forked_workers_are_counted_once_and_their_copies_are_growth)
{
    struct scripted_process *trainer = START(.anon.now = 4000);
    struct scripted_process *worker = START(.parent = trainer, .forked = true);

    play(HOUR);
    assert_near(job_mib(trainer), 4000, 0);
    assert_false(job_of(trainer)->memory.usage.host_estimated);
    worker->copied.per_hour = 600;
    play(HOUR);
    assert_grows(verdict_of(trainer), CAUSE_COPY_ON_WRITE, 600);
    assert_int_equal(find_process(worker)->memory.lead->verdict.trend.state, STATE_STEADY);
}

TEST(copies_are_found_without_probes_too)
{
    struct scripted_process *trainer = START(.anon.now = 1000);

    START(.parent = trainer, .forked = true, .copied.per_hour = 300);
    node.has_probes = false;
    play(2 * HOUR);
    assert_grows(verdict_of(trainer), CAUSE_COPY_ON_WRITE, 300);
}

TEST(sharing_is_measured_only_after_faults_and_within_its_budget)
{
    struct scripted_process *trainer = START(.anon.now = 4096);
    struct scripted_process *worker = START(.parent = trainer, .forked = true);

    play(HOUR);
    assert_int_equal(worker->sharing_reads, 1);
    worker->copied.per_hour = 600;
    play(HOUR);
    /* One read of both takes 56 ms, and 0.05% of an hour is 1.8 s. */
    assert_in_range(worker->sharing_reads - 1, 28, 33);
}

TEST(a_job_that_grows_too_large_to_measure_keeps_its_correction)
{
    struct scripted_process *trainer = START(.anon.now = 7000);
    struct scripted_process *worker =
        START(.parent = trainer, .forked = true, .copied_unseen = 1000);

    play(MINUTE);
    assert_near(job_mib(trainer), 8000, 0);
    trainer->anon.now = 200000;
    worker->copied.now = 2000;
    play(HOUR);
    assert_near(job_mib(trainer), 203000, 0);
    assert_true(job_of(trainer)->memory.usage.host_estimated);
    assert_int_equal(trainer->sharing_reads, 1);
}

TEST(workers_that_pile_up)
{
    struct scripted_process *trainer = START(.anon.now = 1000);

    for (int i = 0; i < 60; i++) {
        START(.parent = trainer, .anon.now = 20);
        play(2 * MINUTE);
    }
    assert_grows(verdict_of(trainer), CAUSE_PROCESSES, 600);
    assert_int_equal(job_of(trainer)->finding.pid, trainer->pid);
}

TEST(threads_that_pile_up_stay_the_cause_through_an_odd_moment)
{
    struct scripted_process *trainer = START(.anon = {1000, 600}, .threads.per_hour = 300);

    play(HOUR);
    assert_grows(verdict_of(trainer), CAUSE_THREADS, 600);
    trainer->threads = (struct amount){0};
    play_ticks(5);
    assert_int_equal(verdict_of(trainer)->cause, CAUSE_THREADS);
    play_ticks(1);
    assert_int_equal(verdict_of(trainer)->cause, CAUSE_ANONYMOUS);
}

TEST(files_that_no_process_maps_count_for_their_cgroup_and_not_for_the_node)
{
    START(.cgroup = SLURM_JOB(1), .anon.now = 1);
    ADD_CGROUP(.path = SLURM_JOB(1), .files.per_hour = 500);
    play(2 * HOUR);
    assert_grows(&find_job("1")->memory.lead->verdict, CAUSE_SHARED_MEMORY, 500);
    assert_true(find_job("1")->finding.unmapped);
    assert_int_equal(find_job("node")->memory.lead->verdict.trend.state, STATE_STEADY);
}

TEST(files_in_no_job_are_the_nodes)
{
    START(.shmem = {100, 2000});
    node.files.per_hour = 500;
    play(2 * HOUR);
    assert_grows(&find_job("node")->memory.lead->verdict, CAUSE_SHARED_MEMORY, 500);
}

TEST(slab_is_the_nodes)
{
    node.slab.per_hour = 200;
    play(2 * HOUR);
    assert_grows(&find_job("node")->memory.lead->verdict, CAUSE_KERNEL, 200);
    assert_int_equal(node.episodes.items[0].job.kind, JOB_NODE);
}

TEST(each_gpu_is_judged_by_itself)
{
    struct scripted_process *trainer = START(.anon.now = 1000);
    struct scripted_process *rank = START(.parent = trainer, .gpu[1] = {10000, 900});

    START(.parent = trainer, .gpu[0] = {70000, -900});
    play(HOUR);
    assert_grows(verdict_of(trainer), CAUSE_DEVICE, 900);
    assert_string_equal(job_of(trainer)->memory.lead->device, GPU_1);
    assert_int_equal(job_of(trainer)->finding.pid, rank->pid);
    assert_near(job_of(trainer)->memory.usage.device_bytes / MIB, 80000, 0.001);
}

TEST(a_gpus_verdict_outlives_a_short_silence_and_is_then_unknown)
{
    struct scripted_process *trainer = START(.anon.now = 1000, .gpu[0] = {10000, 900});

    play(HOUR);
    node.gpus_answer = false;
    play(MINUTE);
    assert_grows(verdict_of(trainer), CAUSE_DEVICE, 900);
    assert_true(isnan(job_of(trainer)->memory.usage.device_bytes));
    play_ticks(1);
    assert_int_equal(job_of(trainer)->memory.series.items[1].verdict.trend.state, STATE_UNKNOWN);

    node.gpus_answer = true;
    trainer->gpu[0] = (struct amount){0};
    play_ticks(1);
    assert_int_equal(job_of(trainer)->memory.series.count, 1); /* It has let go of the GPU */
}

TEST(host_memory_that_is_mapped_for_a_gpu_is_pinned)
{
    struct scripted_process *trainer = START(.anon.now = 1000, .gpu[0].now = 5000);

    node.has_uvm = true;
    play_ticks(1);
    send_uvm_event(trainer, (struct uvm_event){.operation = UVM_INITIALIZE});
    for (uint64_t i = 1; i <= 360; i++) {
        send_uvm_event(
            trainer, (struct uvm_event){.operation = UVM_MAP, .base = i << 30, .length = 2 * MIB});
        trainer->anon.now += 2;
        play(10);
    }
    assert_grows(verdict_of(trainer), CAUSE_PINNED, 720);
    assert_int_equal(node.episodes.count, 1);
    assert_near(job_of(trainer)->memory.usage.uvm_mapped_bytes, 720 * MIB, 0);

    reload_uvm_driver();
    play_ticks(1);
    assert_true(job_of(trainer)->memory.usage.uvm_mapped_bytes == 0);
}

TEST(memory_on_a_gpu_that_nvml_does_not_list_is_unknown)
{
    struct scripted_process *hidden = START(.anon.now = 1000);

    node.has_uvm = true;
    play_ticks(2);
    assert_true(job_of(hidden)->memory.usage.device_bytes == 0);

    send_uvm_event(hidden, (struct uvm_event){.operation = UVM_INITIALIZE});
    send_uvm_event(hidden, (struct uvm_event){.operation = UVM_MAP, .base = GIB, .length = GIB});
    play_ticks(1);
    assert_true(isnan(job_of(hidden)->memory.usage.device_bytes));

    hidden->gpu[0].now = 1024;
    play_ticks(1);
    assert_near(job_of(hidden)->memory.usage.device_bytes, GIB, 0);
    assert_false(job_of(hidden)->memory.usage.device_partial);
}

TEST(growth_without_mapping_calls_is_not_put_down_to_mmap)
{
    struct scripted_process *trainer = START(.anon = {1000, 1000});

    play(HOUR);
    assert_int_equal(job_of(trainer)->finding.channel, CHANNEL_FILLING);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        NODE_TEST(the_process_that_grows_fastest_is_named),
        NODE_TEST(memory_on_a_gpu_that_nvml_does_not_list_is_unknown),
        NODE_TEST(growth_without_mapping_calls_is_not_put_down_to_mmap),
        NODE_TEST(forked_workers_are_counted_once_and_their_copies_are_growth),
        NODE_TEST(copies_are_found_without_probes_too),
        NODE_TEST(sharing_is_measured_only_after_faults_and_within_its_budget),
        NODE_TEST(a_job_that_grows_too_large_to_measure_keeps_its_correction),
        NODE_TEST(workers_that_pile_up),
        NODE_TEST(threads_that_pile_up_stay_the_cause_through_an_odd_moment),
        NODE_TEST(files_that_no_process_maps_count_for_their_cgroup_and_not_for_the_node),
        NODE_TEST(files_in_no_job_are_the_nodes),
        NODE_TEST(slab_is_the_nodes),
        NODE_TEST(each_gpu_is_judged_by_itself),
        NODE_TEST(a_gpus_verdict_outlives_a_short_silence_and_is_then_unknown),
        NODE_TEST(host_memory_that_is_mapped_for_a_gpu_is_pinned),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
