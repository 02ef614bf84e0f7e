/* The UVM ledger, beside a model that keeps a flag for every page. */
#include "unit.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "device/ledger.h"
#include "device/spans.h"

enum { PAGE = 4096, PAGES = 200, GPUS = 3, FILES = 2 };

struct model {
    struct {
        int range[PAGES]; /* The first page of the range that a page is in, plus one; or 0 */
        bool mapped[GPUS][PAGES];
    } spaces[FILES];
    bool managed[PAGES];
};

struct call {
    enum uvm_operation operation;
    int file, gpu, first, count;
};

static int apply(struct ledger *ledger, struct call call)
{
    struct uvm_event event = {
        .file = (__u64)call.file,
        .base = (__u64)call.first * PAGE,
        .length = call.operation == UVM_FREE ? 0 : (__u64)call.count * PAGE,
        .operation = call.operation,
    };

    memset(event.gpu, call.gpu, sizeof(event.gpu));
    return ledger_apply(ledger, &event);
}

/* Whether the driver would allow it. */
static bool is_valid(const struct model *model, struct call call)
{
    const int *range = model->spaces[call.file].range;
    bool in_a_range = call.operation == UVM_MAP || call.operation == UVM_UNMAP;

    for (int page = call.first; page < call.first + call.count; page++)
        if (call.operation == UVM_RESERVE
                ? range[page] != 0
                : in_a_range && (!range[page] || range[page] != range[call.first]))
            return false;
    return true;
}

static void apply_to_page(struct model *model, struct call call, int page)
{
    typeof(*model->spaces) *space = &model->spaces[call.file];
    bool inside = page >= call.first && page < call.first + call.count;

    if (call.operation == UVM_INITIALIZE ||
        (call.operation == UVM_FREE && space->range[page] == call.first + 1)) {
        space->range[page] = 0;
        for (int gpu = 0; gpu < GPUS; gpu++)
            space->mapped[gpu][page] = false;
    } else if (call.operation == UVM_DROP_GPU || (inside && call.operation == UVM_UNMAP)) {
        space->mapped[call.gpu][page] = false;
    } else if (inside && call.operation == UVM_MAP) {
        space->mapped[call.gpu][page] = true;
    } else if (inside && call.operation == UVM_RESERVE) {
        space->range[page] = call.first + 1;
    } else if (inside && call.operation >= UVM_MANAGE) {
        model->managed[page] = call.operation == UVM_MANAGE;
    }
}

static void compare(const struct model *model, const struct ledger_totals *totals)
{
    int reserved = 0, mapped = 0, managed = 0, on_gpu[GPUS] = {0};

    for (int page = 0; page < PAGES; page++) {
        managed += model->managed[page];
        for (int file = 0; file < FILES; file++) {
            bool anywhere = false;

            for (int gpu = 0; gpu < GPUS; gpu++) {
                on_gpu[gpu] += model->spaces[file].mapped[gpu][page];
                anywhere |= model->spaces[file].mapped[gpu][page];
            }
            reserved += model->spaces[file].range[page] != 0;
            mapped += anywhere;
        }
    }
    assert_int_equal(totals->reserved_bytes, reserved * PAGE);
    assert_int_equal(totals->mapped_bytes, mapped * PAGE);
    assert_int_equal(totals->managed_bytes, managed * PAGE);
    for (size_t i = 0; i < totals->gpu_count; i++)
        assert_int_equal(totals->gpus[i].mapped_bytes,
                         on_gpu[totals->gpus[i].device[5] - '0'] * PAGE);
    assert_false(totals->partial);
}

static struct call random_call(unsigned short seed[3])
{
    static const enum uvm_operation usual[] = {UVM_RESERVE, UVM_MAP,    UVM_MAP,
                                               UVM_MAP,     UVM_UNMAP,  UVM_FREE,
                                               UVM_FREE,    UVM_MANAGE, UVM_UNMANAGE};
    long rare = nrand48(seed) % 1000;
    struct call call = {.operation = rare < 1   ? UVM_INITIALIZE
                                     : rare < 5 ? UVM_DROP_GPU
                                                : usual[rare % 9]};

    call.file = (int)(nrand48(seed) % FILES);
    call.gpu = (int)(nrand48(seed) % GPUS);
    call.count = 1 + (int)(nrand48(seed) % (call.operation == UVM_RESERVE ? 40 : 8));
    call.first = (int)(nrand48(seed) % (PAGES - call.count + 1));
    return call;
}

TEST(agrees_with_the_model)
{
    for (unsigned short run = 0; run < 30; run++) {
        unsigned short seed[3] = {run, 7, 11};
        struct ledger *ledger = ledger_new();
        struct model model = {0};
        int busy_steps = 0;

        for (int step = 0; step < 3000; step++) {
            struct call call =
                step < FILES ? (struct call){UVM_INITIALIZE, step, 0, 0, 0} : random_call(seed);

            if (!is_valid(&model, call))
                continue;
            assert_int_equal(apply(ledger, call), 0);
            for (int page = 0; page < PAGES; page++)
                apply_to_page(&model, call, page);
            compare(&model, ledger_totals(ledger));
            busy_steps += ledger_totals(ledger)->mapped_bytes > 0;
        }
        assert_true(busy_steps > 1000);
        ledger_free(ledger);
    }
}

TEST(late_start_gives_changes_and_no_phantom)
{
    struct ledger *ledger = ledger_new();

    apply(ledger, (struct call){UVM_FREE, 0, 0, 50, 0});
    apply(ledger, (struct call){UVM_MAP, 0, 0, 10, 4});
    assert_true(ledger_totals(ledger)->partial && ledger_totals(ledger)->missed_release);
    assert_int_equal(ledger_totals(ledger)->mapped_bytes, 4 * PAGE);
    assert_string_equal(ledger_totals(ledger)->gpus[0].device,
                        "GPU-00000000-0000-0000-0000-000000000000");
    apply(ledger, (struct call){UVM_FREE, 0, 0, 10, 0});
    assert_int_equal(ledger_totals(ledger)->mapped_bytes, 0);
    ledger_free(ledger);
}

TEST(is_bounded)
{
    struct ledger *ledger = ledger_new();

    apply(ledger, (struct call){UVM_INITIALIZE, 0, 0, 0, 0});
    for (int i = 0; i < SPANS_MAX; i++)
        assert_int_equal(apply(ledger, (struct call){UVM_RESERVE, 0, 0, i, 1}), 0);
    assert_false(ledger_totals(ledger)->partial);
    assert_int_equal(apply(ledger, (struct call){UVM_RESERVE, 0, 0, SPANS_MAX, 1}), -ENOSPC);
    assert_true(ledger_totals(ledger)->partial);
    ledger_free(ledger);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(agrees_with_the_model),
        cmocka_unit_test(late_start_gives_changes_and_no_phantom),
        cmocka_unit_test(is_bounded),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
