/* Causes from the parts of a footprint, and the footprint of a job that is too large to measure. */
#include "unit.h"

#include <math.h>
#include <unistd.h>

#include "base/macros.h"
#include "monitor/footprint.h"

/* Each second: 1 MiB more, through whichever parts `step` raises. */
static struct finding find(struct parts step, int seconds)
{
    static struct parts_history history;
    const struct trend trend = {STATE_GROWING, MIB, MIB, MIB, 0, NAN};

    history = (struct parts_history){0};
    for (int t = 0; t <= seconds; t++) {
        /* One of the moments that are kept catches a spike of shared memory. The last has a passing
         * process. */
        double spike = t == seconds - seconds % 256 - 256;

        parts_history_add(&history, &(struct parts){
                                        .seconds = t,
                                        .footprint_bytes = GIB + (double)t * MIB,
                                        .shmem_bytes = step.shmem_bytes * t - spike * GIB,
                                        .slab_bytes = step.slab_bytes * t,
                                        .summed_anon_bytes = step.summed_anon_bytes * t,
                                        .largest_anon_bytes = step.largest_anon_bytes * t,
                                        .mapped_shmem_bytes = step.mapped_shmem_bytes * t,
                                        .brk_bytes = step.brk_bytes * t,
                                        .processes = 3 + floor(step.processes * t) + (t == seconds),
                                        .threads = 3 + floor(step.threads * t),
                                    });
    }
    return cause_find(&history, &trend);
}

TEST(causes)
{
    static const struct {
        struct parts step;
        enum cause cause;
    } examples[] = {
        {{.summed_anon_bytes = MIB, .largest_anon_bytes = MIB}, CAUSE_ANONYMOUS},
        {{.summed_anon_bytes = MIB, .largest_anon_bytes = MIB, .processes = 0.01}, CAUSE_ANONYMOUS},
        {{.summed_anon_bytes = MIB, .largest_anon_bytes = MIB / 8.0}, CAUSE_ANONYMOUS},
        {{.shmem_bytes = MIB}, CAUSE_SHARED_MEMORY},
        {{.slab_bytes = MIB}, CAUSE_KERNEL},
        {{.summed_anon_bytes = 0}, CAUSE_COPY_ON_WRITE},
        {{.summed_anon_bytes = 15 * MIB, .processes = 0.1, .threads = 0.4}, CAUSE_PROCESSES},
        {{.summed_anon_bytes = MIB, .largest_anon_bytes = MIB, .threads = 0.5}, CAUSE_THREADS},
    };

    for (size_t i = 0; i < ARRAY_SIZE(examples); i++)
        for (int seconds = 600; seconds < 100000; seconds *= 7)
            assert_string_equal(cause_name(find(examples[i].step, seconds).cause),
                                cause_name(examples[i].cause));
    assert_true(find((struct parts){.shmem_bytes = MIB}, 600).unmapped);
    assert_false(find((struct parts){.shmem_bytes = MIB, .mapped_shmem_bytes = MIB}, 600).unmapped);
    assert_int_equal(find((struct parts){.summed_anon_bytes = MIB, .brk_bytes = NAN}, 600).channel,
                     CHANNEL_UNKNOWN);
}

TEST(large_job_is_never_measured_and_its_copies_still_show)
{
    struct monitor_options options = {.interval_seconds = 5};
    struct tick tick = {.options = &options};
    struct process trainer = {.memory.anon_bytes = 7 * GIB};
    struct process worker = {.reading = {.id.pid = 2, .forked = true},
                             .memory.anon_bytes = 7 * GIB,
                             .shared_bytes = 7 * GIB,
                             .next_member = &trainer};
    struct job job = {.members = &worker, .member_count = 2};
    struct processes processes = {0};
    struct footprint footprint = {0};

    /* While it is small, a measurement finds 1 GiB that the estimate had missed. */
    footprint_update(&footprint, &tick, &job, &processes);
    assert_true(footprint.estimated && footprint_wants_measuring(&footprint, &tick));
    footprint.asked = footprint.now;
    footprint_take_answer(&footprint, &tick,
                          &(struct inquiry){.sharing.overlap_bytes = 6 * GIB, .cpu_seconds = 0.1},
                          1);
    worker.reading.counters.of[COUNTER_PAGE_FAULTS] = 1000;
    footprint_update(&footprint, &tick, &job, &processes);
    assert_true(footprint.memory.anon_bytes == 8 * GIB && !footprint.estimated);
    tick.seconds = 100; /* 0.1 s is still more than 0.1% of the time */
    assert_false(footprint_wants_measuring(&footprint, &tick));

    tick.seconds = 1e6;
    trainer.memory.anon_bytes = 200 * GIB;
    worker.reading.counters.of[COUNTER_COPY_FAULTS] = 2.0 * GIB / getpagesize();
    footprint_update(&footprint, &tick, &job, &processes);
    assert_true(footprint.memory.anon_bytes == 203 * GIB && footprint.estimated);
    assert_false(footprint_wants_measuring(&footprint, &tick));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(causes),
        cmocka_unit_test(large_job_is_never_measured_and_its_copies_still_show),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
