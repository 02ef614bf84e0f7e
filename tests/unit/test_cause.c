/* Causes from the parts of a footprint. */
#include "unit.h"

#include <math.h>

#include "base/macros.h"
#include "growth/cause.h"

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
            assert_string_equal(cause_names[find(examples[i].step, seconds).cause],
                                cause_names[examples[i].cause]);
    assert_true(find((struct parts){.shmem_bytes = MIB}, 600).unmapped);
    assert_false(find((struct parts){.shmem_bytes = MIB, .mapped_shmem_bytes = MIB}, 600).unmapped);
    assert_int_equal(find((struct parts){.summed_anon_bytes = MIB, .brk_bytes = NAN}, 600).channel,
                     CHANNEL_UNKNOWN);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(causes),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
