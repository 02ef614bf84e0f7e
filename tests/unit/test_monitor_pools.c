/* PyTorch's pool on a GPU: its verdicts, its place beside NVML and UVM, and its errors. */
#include "scripted_node.h"

#define TRAINER(...) START(.anon.now = 1000, .gpu[0].now = 500, __VA_ARGS__)

static int set_up(void **state)
{
    int err = node_set_up(state);

    node.options.pools = POOLS_TOTALS_AND_OOMS;
    return err;
}

#define POOL_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, node_tear_down)

static const struct series_view *series_of(const struct scripted_process *process,
                                           enum signal signal, const char *device)
{
    ARRAY_EACH(series, &job_of(process)->memory.series)
        if (series->verdict.signal == signal && strcmp(series->device, device) == 0)
            return series;
    return NULL;
}

static void assert_leads(const struct scripted_process *process, enum signal signal,
                         enum cause cause, const char *device)
{
    assert_true(verdict_is_growing(verdict_of(process)));
    assert_int_equal(verdict_of(process)->signal, signal);
    assert_int_equal(verdict_of(process)->cause, cause);
    assert_string_equal(job_of(process)->memory.lead->device, device);
}

TEST(a_leak_that_the_driver_cannot_see_is_judged_against_what_others_leave)
{
    struct scripted_process *trainer =
        TRAINER(.pool[0] = {.allocated = {10000, 2000}, .reserved.now = 60000});

    START(.gpu[0].now = 10000, .leads_session = true);
    play(HOUR);
    assert_leads(trainer, SIGNAL_DEVICE_POOL, CAUSE_DEVICE, GPU_0);
    assert_int_equal(series_of(trainer, SIGNAL_DEVICE, GPU_0)->verdict.trend.state, STATE_STEADY);
    assert_near(verdict_of(trainer)->limit_bytes, (GPU_MIB - 10500) * MIB, 0.001);
    assert_near(verdict_of(trainer)->seconds_to_limit, (GPU_MIB - 22500) / 2000 * HOUR, 0.02);
    play(25 * HOUR);
    assert_leads(trainer, SIGNAL_DEVICE_POOL, CAUSE_DEVICE, GPU_0);
    play(3.5 * HOUR);
    assert_true(verdict_is_at_risk(verdict_of(trainer)));
    assert_int_equal(node.episodes.count, 1);
}

TEST(nothing_is_read_without_consent)
{
    struct scripted_process *trainer =
        TRAINER(.pool[0] = {.allocated = {10000, 2000}, .reserved.now = 60000});

    node.options.pools = POOLS_OFF;
    play(HOUR);
    assert_int_equal(trainer->pool_reads, 0);
    assert_true(isnan(job_of(trainer)->memory.usage.pool_allocated_bytes));
}

TEST(steps_that_nearly_fill_the_gpu_raise_no_alarm)
{
    for (int i = 0; i < 100; i++) {
        struct scripted_process *trainer =
            TRAINER(.leads_session = true,
                    .pool[0] = {.allocated.now = 5000 + 500 * i, .swing = 75000 - 500 * i});

        play(i % 10 ? 20 * MINUTE : 10 * HOUR);
        exit_process(trainer);
    }
    assert_int_equal(node.episodes.count, 0);
}

TEST(a_leak_is_at_risk_by_its_peaks_and_under_an_earlier_peak_too)
{
    const struct scripted_pool pools[] = {
        {.allocated = {10000, 8000}, .reserved.now = 80000, .swing = 30000},
        {.allocated = {40000, 8000}, .reserved.now = 80000, .old_peak = 81000},
    };

    for (size_t i = 0; i < ARRAY_SIZE(pools); i++) {
        struct scripted_process *trainer = TRAINER(.leads_session = true, .pool[0] = pools[i]);

        play(2 * HOUR);
        assert_false(verdict_is_at_risk(verdict_of(trainer)));
        play(2.6 * HOUR);
        assert_true(verdict_is_at_risk(verdict_of(trainer)));
        assert_int_equal(verdict_of(trainer)->signal, SIGNAL_DEVICE_POOL);
        assert_near(verdict_of(trainer)->seconds_to_limit, 0.58 * HOUR, 0.25);
        exit_process(trainer);
    }
}

/* docs/gpu-pool.md gives the times that this prints. */
TEST(large_steps_delay_the_verdict_on_a_leak_inside_the_pool)
{
    enum { JOBS = 10 };
    const double swings[] = {0, 2048, 20480};

    for (size_t i = 0; i < ARRAY_SIZE(swings); i++) {
        double began = node.seconds;

        for (int job = 0; job < JOBS; job++) {
            struct scripted_process *trainer =
                TRAINER(.leads_session = true, .pool[0] = {.allocated = {10240, 1024},
                                                           .reserved.now = 70000,
                                                           .swing = swings[i]});

            play(MINUTE);
            for (int minutes = 1; !verdict_is_growing(verdict_of(trainer)); minutes++) {
                assert_true(minutes < 12 * 60);
                play(MINUTE);
            }
            exit_process(trainer);
        }
        print_message("steps of %.0f MiB: %.0f minutes\n", swings[i],
                      (node.seconds - began) / JOBS / MINUTE);
    }
}

TEST(a_leak_in_the_noise_of_large_steps_is_never_fragmentation)
{
    struct scripted_process *trainer =
        TRAINER(.pool[0] = {.allocated = {10000, 1000}, .swing = 40000});

    for (int minutes = 0; minutes < 600; minutes++) {
        play(MINUTE);
        assert_int_not_equal(verdict_of(trainer)->cause, CAUSE_FRAGMENTATION);
        assert_true(minutes < 40 || verdict_is_growing(verdict_of(trainer)));
    }
    assert_int_equal(job_of(trainer)->finding.device_part, PART_TENSORS);
}

TEST(a_pool_that_grows_over_flat_tensors_is_fragmenting)
{
    struct scripted_process *trainer =
        TRAINER(.pool[0] = {.allocated.now = 10000, .reserved.now = 20000, .swing = 2000});

    play(100 * HOUR);
    trainer->pool[0].reserved.per_hour = 8000;
    play(HOUR);
    assert_leads(trainer, SIGNAL_DEVICE, CAUSE_FRAGMENTATION, GPU_0);
    assert_non_null(strstr(node.episodes.items->words.advice, "expandable_segments"));
    play(6.4 * HOUR);
    assert_true(verdict_is_at_risk(verdict_of(trainer)));
    assert_int_equal(verdict_of(trainer)->cause, CAUSE_FRAGMENTATION);
}

TEST(a_pool_that_fills_with_what_it_can_give_back_is_never_at_risk)
{
    struct scripted_process *trainer =
        TRAINER(.pool[0] = {
                    .allocated.now = 10000, .reserved = {20000, 30000}, .is_releasable = true});

    play(2.04 * HOUR);
    trainer->pool[0].reserved.per_hour = 0;
    play(4 * HOUR);
    assert_true(series_of(trainer, SIGNAL_DEVICE, GPU_0)->bytes > 0.99 * GPU_MIB * MIB);
    assert_int_equal(verdict_of(trainer)->trend.state, STATE_STEADY);
    ARRAY_EACH(episode, &node.episodes)
        assert_true(isnan(episode->warned_wall_seconds));
}

TEST(tensors_that_filled_the_gpu_and_were_freed_are_no_longer_at_risk)
{
    struct scripted_process *trainer = TRAINER(.pool[0] = {.allocated = {20000, 30000}});

    play(2 * HOUR);
    assert_true(verdict_is_at_risk(verdict_of(trainer)));
    trainer->pool[0] = (struct scripted_pool){
        .allocated.now = 1000, .reserved.now = 80000, .old_peak = 80000, .is_releasable = true};
    play(2 * HOUR);
    assert_false(verdict_is_at_risk(&series_of(trainer, SIGNAL_DEVICE_POOL, GPU_0)->verdict));
    trainer->pool[0].reserved.now = 0;
    play(HOUR);
    assert_false(verdict_is_alarm(verdict_of(trainer)));
}

TEST(the_free_blocks_of_a_cuda_graph_are_no_room_and_late_totals_end_no_warning)
{
    struct scripted_process *trainer = TRAINER(.pool[0] = {.allocated.now = 1000,
                                                           .reserved.now = 50000,
                                                           .old_peak = 50000,
                                                           .is_releasable = true});

    trainer->gpu[0].per_hour = 10000;
    play(2.9 * HOUR);
    assert_true(verdict_is_at_risk(verdict_of(trainer)));
    trainer->pool[0].is_late = true;
    for (int i = 0; i < 20; i++) {
        play_ticks(1);
        assert_true(verdict_is_at_risk(verdict_of(trainer)));
    }
}

TEST(workers_that_take_turns_on_a_gpu_do_not_add_up_their_peaks)
{
    struct scripted_process *server = START(.anon.now = 100), *workers[16];

    for (size_t i = 0; i < ARRAY_SIZE(workers); i++)
        workers[i] = TRAINER(.parent = server, .pool[0] = {.allocated.now = 100});
    for (size_t i = 0; i < ARRAY_SIZE(workers); i++) {
        workers[i]->pool[0].old_peak = 6000;
        play(5 * MINUTE);
    }
    assert_int_equal(node.episodes.count, 0);
}

TEST(a_leak_beside_the_pool_is_said_to_be)
{
    struct scripted_process *trainer = TRAINER(.pool[0] = {.allocated.now = 10000, .swing = 2000});

    trainer->gpu[0].per_hour = 1000;
    play(HOUR);
    assert_leads(trainer, SIGNAL_DEVICE, CAUSE_DEVICE, GPU_0);
    assert_int_equal(job_of(trainer)->finding.device_part, PART_OUTSIDE_POOL);
}

TEST(what_is_reserved_stands_in_for_nvml_and_is_never_mixed_with_it)
{
    struct scripted_process *trainer =
        TRAINER(.pool[0] = {.allocated.now = 10000, .reserved.now = 20000});

    play(HOUR);
    for (int i = 0; i < 20; i++) {
        node.gpus_answer = i % 2;
        play(10 * MINUTE);
        assert_false(series_of(trainer, SIGNAL_DEVICE, GPU_0)->is_from_pool);
    }
    assert_int_equal(node.episodes.count, 0);

    stop_monitor(true);
    node.gpus_answer = false;
    node.has_uvm = true;
    play_ticks(1);
    send_uvm_event(trainer, (struct uvm_event){.operation = UVM_INITIALIZE});
    trainer->pool[0].reserved.per_hour = 4000;
    play(HOUR);
    assert_leads(trainer, SIGNAL_DEVICE, CAUSE_FRAGMENTATION, GPU_0);
    assert_true(job_of(trainer)->memory.lead->is_from_pool);
    assert_true(isnan(job_of(trainer)->memory.usage.device_bytes));
    node.gpus_answer = true;
    play_ticks(2);
    assert_false(series_of(trainer, SIGNAL_DEVICE, GPU_0)->is_from_pool);
}

TEST(a_pool_with_no_uuids_is_placed_only_where_it_is_sure_to_be)
{
    struct scripted_process *trainer =
        TRAINER(.gpu[1].now = 500,
                .pool = {{.allocated.now = 1000, .reserved.now = 30000},
                         {.allocated = {1000, 2000}, .reserved.now = 30000}},
                .pool_lacks_uuids = true);

    play(HOUR);
    assert_leads(trainer, SIGNAL_DEVICE_POOL, CAUSE_DEVICE, "cuda:0");
    assert_true(isnan(verdict_of(trainer)->limit_bytes));
    assert_null(series_of(trainer, SIGNAL_DEVICE, "cuda:0"));
    trainer->pool[0].reserved.now = 40000;
    play_ticks(2);
    trainer->pool[0].reserved.now = 30000;
    play(HOUR);
    assert_leads(trainer, SIGNAL_DEVICE_POOL, CAUSE_DEVICE, GPU_1);
    assert_null(series_of(trainer, SIGNAL_DEVICE_POOL, "cuda:0"));
}

TEST(a_pool_that_cannot_be_read_is_unknown_and_not_zero)
{
    struct scripted_process *trainer =
        TRAINER(.pool[0] = {.allocated = {10000, 2000}, .reserved.now = 60000});

    play(HOUR);
    trainer->pool_state = POOL_NO_ANSWER;
    play_ticks(3);
    assert_leads(trainer, SIGNAL_DEVICE_POOL, CAUSE_DEVICE, GPU_0);
    assert_true(isnan(job_of(trainer)->memory.usage.pool_allocated_bytes));
    assert_int_equal(job_of(trainer)->memory.usage.pool_unknown, POOL_NO_ANSWER);
    trainer->pool_state = POOL_ABSENT;
    play_ticks(3);
    assert_int_equal(node.episodes.count, 1);
    assert_int_equal(node.episodes.items->outcome, OUTCOME_ONGOING);
}

static void map_on(const struct scripted_process *process, uint64_t number, uint8_t gpu, double mib)
{
    send_uvm_event(process, (struct uvm_event){.operation = UVM_MAP,
                                               .base = number << 30,
                                               .length = (uint64_t)(mib * MIB),
                                               .gpu = {gpu}});
}

static void start_uvm(const struct scripted_process *process)
{
    node.has_uvm = true;
    play_ticks(1);
    send_uvm_event(process, (struct uvm_event){.operation = UVM_INITIALIZE});
}

TEST(memory_that_a_peer_maps_too_is_not_pinned)
{
    struct scripted_process *trainer = TRAINER(.gpu[1].now = 500);

    start_uvm(trainer);
    for (uint64_t i = 1; i <= 360; i++) {
        map_on(trainer, i, 0, 4);
        map_on(trainer, i, 1, 4);
        trainer->gpu[0].now += 4;
        trainer->anon.now += 3;
        play(10);
    }
    assert_int_equal(series_of(trainer, SIGNAL_HOST, "")->verdict.cause, CAUSE_ANONYMOUS);
    assert_int_equal(series_of(trainer, SIGNAL_UVM_MAPPED, GPU_1)->verdict.cause, CAUSE_DEVICE);
}

TEST(pinned_memory_that_each_gpu_has_its_own_of_is_pinned)
{
    struct scripted_process *trainer = TRAINER(.gpu[1].now = 500);

    start_uvm(trainer);
    for (uint64_t i = 1; i <= 360; i++) {
        for (uint8_t gpu = 0; gpu < 4; gpu++)
            map_on(trainer, 4 * i + gpu, gpu, 1);
        trainer->anon.now += 4;
        play(10);
    }
    assert_int_equal(series_of(trainer, SIGNAL_HOST, "")->verdict.cause, CAUSE_PINNED);
}

TEST(a_mig_instance_has_one_label_even_while_nvml_is_down)
{
    struct scripted_process *trainer = START(.anon.now = 1000, .pool[1] = {.allocated.now = 1000});

    node.second_gpu_is_instance = true;
    start_uvm(trainer);
    map_on(trainer, 1, 1, 1000);
    for (int i = 0; i < 2; i++) {
        play_ticks(2);
        assert_int_equal(job_of(trainer)->memory.series.count, 5);
        ARRAY_EACH(series, &job_of(trainer)->memory.series)
            assert_true(!series->device[0] || strcmp(series->device, MIG_1) == 0);
        node.gpus_answer = false;
    }
}

static void fail_on_gpu(const struct scripted_process *process, int line)
{
    send_gpu_oom(process,
                 (struct gpu_oom){.count = 1, .device_index = 1, .line = line, .is_pending = true});
}

static void settle(const struct scripted_process *process, int line, enum oom_fate fate)
{
    send_gpu_oom(process, (struct gpu_oom){.device_index = 1, .line = line, .fate = fate});
}

TEST(errors_that_are_caught_make_one_episode_and_no_alarm)
{
    struct scripted_process *trainer = TRAINER(.pool[0] = {.allocated.now = 10000});

    play(MINUTE);
    for (int i = 0; i < 50; i++) {
        fail_on_gpu(trainer, 7);
        play_ticks(2);
        settle(trainer, 7, FATE_SURVIVED);
        play_ticks(1);
        assert_false(verdict_is_alarm(verdict_of(trainer)));
    }
    assert_int_equal(node.episodes.count, 1);
    assert_int_equal(node.episodes.items->outcome, OUTCOME_STOPPED);
    assert_string_equal(node.episodes.items->gpu_oom.device, GPU_0);
    assert_int_equal(node.snapshot->gpu_ooms.items->oom.count, 50);
    assert_int_equal(node.snapshot->oom_counts.count, 0);

    fail_on_gpu(trainer, 9);
    settle(trainer, 9, FATE_DIED);
    exit_process(trainer);
    play_ticks(1);
    assert_int_equal(node.episodes.count, 2);
    assert_int_equal(node.episodes.items[1].outcome, OUTCOME_EXITED);
    assert_int_equal(node.episodes.items[1].gpu_oom.line, 9);
    play(2 * HOUR);
    assert_int_equal(node.snapshot->gpu_ooms.count, 0);
}

TEST(a_death_that_is_known_late_joins_the_episode_that_led_to_it)
{
    struct scripted_process *trainer = TRAINER(.pool[0] = {.allocated = {10000, 2000}});

    play(HOUR);
    fail_on_gpu(trainer, 7);
    exit_process(trainer);
    play_ticks(3);
    settle(trainer, 7, FATE_DIED);
    play_ticks(1);
    assert_int_equal(node.episodes.count, 1);
    assert_int_equal(node.episodes.items->outcome, OUTCOME_EXITED);
    assert_int_equal(node.episodes.items->gpu_oom.fate, FATE_DIED);
}

/* It has leaked for a while, sampled five times a second, and now lets go of its tensors. */
static struct scripted_process *start_and_free_tensors(bool fails_first)
{
    struct scripted_process *trainer =
        TRAINER(.pool[0] = {.allocated = {10000, 20000}, .reserved = {10000, 20000}});

    node.options.interval_seconds = 0.2;
    node.options.detector.min_span_seconds = 4;
    play(20);
    assert_leads(trainer, SIGNAL_DEVICE_POOL, CAUSE_DEVICE, GPU_0);
    if (fails_first)
        fail_on_gpu(trainer, 7);
    trainer->pool[0].allocated = (struct amount){0};
    return trainer;
}

TEST(what_outlasts_the_tensors_in_a_slow_exit_does_not_take_over_the_episode)
{
    struct scripted_process *trainer = start_and_free_tensors(false);

    play(8);
    assert_leads(trainer, SIGNAL_DEVICE, CAUSE_FRAGMENTATION, GPU_0);
    exit_process(trainer);
    play_ticks(1);
    assert_int_equal(only_episode()->outcome, OUTCOME_EXITED);
    assert_int_equal(only_episode()->verdict.signal, SIGNAL_DEVICE_POOL);
}

TEST(an_episode_ends_with_the_tensors_that_it_had_before_the_exit)
{
    struct scripted_process *trainer = start_and_free_tensors(false);

    play_ticks(2);
    exit_process(trainer);
    play_ticks(1);
    assert_near(only_episode()->bytes, 10111.0 * MIB, 0.001);
}

TEST(what_goes_on_growing_without_the_tensors_takes_over_the_episode)
{
    struct scripted_process *trainer = start_and_free_tensors(false);

    play(30);
    exit_process(trainer);
    play_ticks(1);
    assert_int_equal(only_episode()->verdict.signal, SIGNAL_DEVICE);
}

TEST(a_slow_death_does_not_part_the_error_from_the_growth_that_led_to_it)
{
    struct scripted_process *trainer = start_and_free_tensors(true);

    trainer->pool[0].reserved = (struct amount){0};
    play(20);
    assert_false(verdict_is_alarm(verdict_of(trainer)));
    settle(trainer, 7, FATE_DIED);
    exit_process(trainer);
    play_ticks(1);
    assert_int_equal(only_episode()->outcome, OUTCOME_EXITED);
    assert_int_equal(only_episode()->verdict.signal, SIGNAL_DEVICE_POOL);
    assert_int_equal(only_episode()->gpu_oom.fate, FATE_DIED);
}

TEST(errors_that_keep_coming_hold_no_episode_open)
{
    struct scripted_process *trainer = start_and_free_tensors(true);

    trainer->pool[0].reserved = (struct amount){0};
    for (int i = 0; i < 20; i++) {
        play(5);
        fail_on_gpu(trainer, 7);
    }
    assert_int_equal(only_episode()->outcome, OUTCOME_STOPPED);
}

TEST(a_fate_that_never_comes_holds_no_episode_open)
{
    struct scripted_process *trainer = TRAINER(.pool[0] = {.allocated = {10000, 2000}});

    play(HOUR);
    fail_on_gpu(trainer, 7);
    exit_process(trainer);
    play(2 * MINUTE);
    assert_int_equal(node.episodes.count, 1);
    assert_int_equal(node.episodes.items->outcome, OUTCOME_EXITED);
    assert_int_equal(node.episodes.items->gpu_oom.fate, FATE_UNKNOWN);
}

TEST(of_ranks_that_fail_together_the_one_that_died_of_it_is_named)
{
    struct scripted_process *launcher = START(.anon.now = 100);
    struct scripted_process *first =
        TRAINER(.parent = launcher, .pool[0] = {.allocated.now = 10000});
    struct scripted_process *second =
        TRAINER(.parent = launcher, .pool[0] = {.allocated.now = 10000});

    play(MINUTE);
    fail_on_gpu(first, 7);
    fail_on_gpu(second, 8);
    exit_process(first);
    play_ticks(1);
    settle(first, 7, FATE_DIED);
    settle(second, 8, FATE_UNKNOWN);
    play_ticks(1);
    assert_int_equal(node.episodes.count, 1);
    assert_int_equal(node.episodes.items->pid, first->pid);
    assert_int_equal(node.episodes.items->gpu_oom.count, 2);
    assert_int_equal(node.episodes.items->gpu_oom.line, 7);
    assert_string_equal(node.episodes.items->gpu_oom.device, GPU_0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        POOL_TEST(a_leak_that_the_driver_cannot_see_is_judged_against_what_others_leave),
        POOL_TEST(nothing_is_read_without_consent),
        POOL_TEST(steps_that_nearly_fill_the_gpu_raise_no_alarm),
        POOL_TEST(a_leak_is_at_risk_by_its_peaks_and_under_an_earlier_peak_too),
        POOL_TEST(large_steps_delay_the_verdict_on_a_leak_inside_the_pool),
        POOL_TEST(a_leak_in_the_noise_of_large_steps_is_never_fragmentation),
        POOL_TEST(a_pool_that_grows_over_flat_tensors_is_fragmenting),
        POOL_TEST(a_pool_that_fills_with_what_it_can_give_back_is_never_at_risk),
        POOL_TEST(tensors_that_filled_the_gpu_and_were_freed_are_no_longer_at_risk),
        POOL_TEST(the_free_blocks_of_a_cuda_graph_are_no_room_and_late_totals_end_no_warning),
        POOL_TEST(workers_that_take_turns_on_a_gpu_do_not_add_up_their_peaks),
        POOL_TEST(a_leak_beside_the_pool_is_said_to_be),
        POOL_TEST(what_is_reserved_stands_in_for_nvml_and_is_never_mixed_with_it),
        POOL_TEST(a_pool_with_no_uuids_is_placed_only_where_it_is_sure_to_be),
        POOL_TEST(a_pool_that_cannot_be_read_is_unknown_and_not_zero),
        POOL_TEST(memory_that_a_peer_maps_too_is_not_pinned),
        POOL_TEST(pinned_memory_that_each_gpu_has_its_own_of_is_pinned),
        POOL_TEST(a_mig_instance_has_one_label_even_while_nvml_is_down),
        POOL_TEST(errors_that_are_caught_make_one_episode_and_no_alarm),
        POOL_TEST(a_death_that_is_known_late_joins_the_episode_that_led_to_it),
        POOL_TEST(what_outlasts_the_tensors_in_a_slow_exit_does_not_take_over_the_episode),
        POOL_TEST(an_episode_ends_with_the_tensors_that_it_had_before_the_exit),
        POOL_TEST(what_goes_on_growing_without_the_tensors_takes_over_the_episode),
        POOL_TEST(a_slow_death_does_not_part_the_error_from_the_growth_that_led_to_it),
        POOL_TEST(errors_that_keep_coming_hold_no_episode_open),
        POOL_TEST(a_fate_that_never_comes_holds_no_episode_open),
        POOL_TEST(of_ranks_that_fail_together_the_one_that_died_of_it_is_named),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
