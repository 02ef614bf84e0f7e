/* The bookkeeping of mappings, the reading of /proc/PID/maps, and broken collector lists. */
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/macros.h"
#include "explain/capture/chunk.h"
#include "explain/capture/gpu_mappings.h"
#include "explain/capture/prologue.h"
#include "explain/capture/settling.h"
#include "explain/capture/traced_process.h"
#include "explain/holders/census.h"
#include "explain/native/function_name.h"
#include "model/code_path.h"
#include "unit.h"

#define UNIT 0x10000ULL /* A whole number of pages everywhere */

static void map(struct mappings *mappings, uint64_t start, uint64_t end, uint64_t trace)
{
    mappings_add(mappings, &(struct mapping){start * UNIT, end * UNIT, .trace.native = trace});
}

static uint64_t trace_at(const struct mappings *mappings, uint64_t unit)
{
    const struct mapping *mapping = mappings_find(mappings, unit * UNIT);

    return mapping ? mapping->trace.native : 0;
}

TEST(a_watchpoint_that_traps_before_the_write_still_gives_what_was_written)
{
    static const uint64_t hits[][2] = {{8, 5}, {16, 90}, {8, 6}, {8, 2}};
    static const uint64_t written[] = {6, 91, 2, 3};
    static struct traced_process process;

    for (size_t i = 0; i < ARRAY_SIZE(hits); i++) {
        struct explain_event event = {.header.kind = EXPLAIN_WRITE,
                                      .address = hits[i][0],
                                      .length = hits[i][1],
                                      .flags = EXPLAIN_WRITE_IS_AHEAD};

        traced_take_record(&process, &event.header);
    }
    for (size_t i = 0; i < ARRAY_SIZE(written); i++)
        assert_int_equal(process.writes.items[i].value, written[i]);
    free(process.writes.items);
}

TEST(an_unmap_splits_what_it_cuts_and_counts_what_is_older)
{
    struct mappings mappings = {0};

    map(&mappings, 10, 20, 1);
    map(&mappings, 18, 22, 2);
    mappings_remove(&mappings, 12 * UNIT, 14 * UNIT, 0);
    mappings_remove(&mappings, 21 * UNIT, 25 * UNIT, 0);
    assert_int_equal(trace_at(&mappings, 11), 1);
    assert_int_equal(trace_at(&mappings, 13), 0);
    assert_int_equal(trace_at(&mappings, 17), 1);
    assert_int_equal(trace_at(&mappings, 18), 2);
    assert_int_equal(trace_at(&mappings, 21), 0);
    assert_int_equal(mappings.old_unmaps.count, 1);
    assert_int_equal(mappings.old_unmaps.items[0].bytes, 3 * UNIT);
    mappings_release(&mappings);
}

TEST(a_remap_moves_the_old_part_and_adds_the_new)
{
    struct mappings mappings = {0};
    struct explain_event event = {.header.trace.native = 2,
                                  .address = 50 * UNIT,
                                  .length = 6 * UNIT,
                                  .old_address = 10 * UNIT,
                                  .old_length = 4 * UNIT};

    map(&mappings, 12, 14, 1);
    mappings_remap(&mappings, &event);
    assert_int_equal(trace_at(&mappings, 12), 0);
    assert_int_equal(trace_at(&mappings, 50), 0);
    assert_int_equal(trace_at(&mappings, 52), 1);
    assert_int_equal(trace_at(&mappings, 55), 2);
    assert_int_equal(mappings.old_unmaps.count, 0);
    mappings_release(&mappings);
}

static void uvm(struct gpu_mappings *gpu, enum uvm_operation operation, uint64_t start,
                uint64_t units, uint8_t device)
{
    gpu_mappings_apply(
        gpu, &(struct explain_event){.header.trace.native = device,
                                     .uvm = {1, start * UNIT, units * UNIT, operation, {device}}});
}

TEST(a_gpu_mapping_stays_until_its_last_gpu_lets_go)
{
    struct gpu_mappings gpu = {0};

    uvm(&gpu, UVM_RESERVE, 10, 100, 0);
    uvm(&gpu, UVM_MAP, 10, 2, 1);
    uvm(&gpu, UVM_MAP, 10, 2, 2);
    uvm(&gpu, UVM_MAP, 20, 2, 2);
    uvm(&gpu, UVM_UNMAP, 10, 2, 2);
    assert_int_equal(trace_at(&gpu.mappings, 10), 1);
    uvm(&gpu, UVM_UNMAP, 10, 2, 1);
    assert_int_equal(trace_at(&gpu.mappings, 10), 0);
    uvm(&gpu, UVM_FREE, 10, 0, 0);
    assert_int_equal(gpu.mappings.count + gpu.mappings.old_unmaps.count, 0);
    uvm(&gpu, UVM_FREE, 500, 0, 0);
    assert_int_equal(gpu.mappings.old_unmaps.count, 1);
    gpu_mappings_release(&gpu);
}

TEST(regions_are_parsed_and_grouped_into_modules)
{
    char text[] = "1000-2000 r--p 00000000 fe:00 7     /opt/my app/run (deleted)\n"
                  "2000-3000 r-xp 00001000 fe:00 7     /opt/my app/run (deleted)\n"
                  "nonsense\n"
                  "3000-4000 rw-p 00000000 00:00 0 \n"
                  "5000-6000 rw-s 00000000 00:18 9     /dev/shm/torch_1\n"
                  "6000-7000 rw-s 00000000 fe:00 11    /data/table\n";
    FILE *maps = fmemopen(text, strlen(text), "r");
    struct regions regions = {0};

    assert_int_equal(regions_parse(&regions, maps), 0);
    assert_int_equal(regions.list.count, 5);
    assert_string_equal(regions_find(&regions, 0x2fff)->path, "/opt/my app/run (deleted)");
    assert_null(regions_find(&regions, 0x4000));
    assert_int_equal(regions_module_end(&regions, regions_find(&regions, 0x1000)), 0x3000);
    assert_int_equal(regions_module_end(&regions, regions_find(&regions, 0x6000)), 0);
    assert_true(region_is_shared_memory(regions_find(&regions, 0x5000)));
    assert_false(region_is_shared_memory(regions_find(&regions, 0x6000)));
    fclose(maps);
    regions_release(&regions);
}

TEST(packages_and_the_system_are_not_the_users_own)
{
    assert_true(path_is_users_own("/home/a/lib/train.py"));
    assert_true(path_is_users_own("train.py"));
    assert_false(path_is_users_own("/home/a/venv/lib/python3.12/site-packages/torch/nn.py"));
    assert_false(path_is_users_own("/opt/conda/lib/python3.9/threading.py"));
    assert_false(path_is_users_own("/usr/include/c++/12/bits/stl_vector.h"));
    assert_false(path_is_users_own("<frozen runpy>"));
}

static void assert_prologue(const uint8_t code[PROLOGUE_BYTES], bool may_miss_null, size_t skipped,
                            bool is_single_stepped)
{
    struct prologue prologue = prologue_decode(code, may_miss_null);

#if !defined(__x86_64__)
    skipped = 0;
    is_single_stepped = true;
#endif
    assert_int_equal(prologue.skipped_bytes, skipped);
    assert_int_equal(prologue.is_single_stepped, is_single_stepped);
}

TEST(a_probe_moves_to_a_push_only_past_what_spares_the_arguments)
{
    const uint8_t null_test[PROLOGUE_BYTES] = {0x48, 0x85, 0xff, 0x0f, 0x84, 1, 0, 0, 0, 0x55};
    const uint8_t other_test[PROLOGUE_BYTES] = {0x48, 0x85, 0xf6, 0x0f, 0x84, 1, 0, 0, 0, 0x55};
    const uint8_t no_push[PROLOGUE_BYTES] = {0x48, 0x85, 0xff, 0x0f, 0x84, 1, 0, 0, 0, 0x48};
    const uint8_t load[PROLOGUE_BYTES] = {0xf3, 0x0f, 0x1e, 0xfa, 0x48, 0x8b, 0x05,
                                          1,    0,    0,    0,    0x41, 0x56};
    const uint8_t load_argument[PROLOGUE_BYTES] = {0x48, 0x8b, 0x3d, 1, 0, 0, 0, 0x41, 0x56};

    assert_prologue((const uint8_t[PROLOGUE_BYTES]){0x41, 0x56}, false, 0, false);
    assert_prologue(null_test, true, 9, false);
    assert_prologue(null_test, false, 0, true);
    assert_prologue(other_test, true, 0, true);
    assert_prologue(no_push, true, 0, true);
    assert_prologue(load, false, 11, false);
    assert_prologue(load_argument, false, 0, true);
    assert_prologue((const uint8_t[PROLOGUE_BYTES]){0x80, 0x3d, 1, 0, 0, 0, 0, 0x41, 0x54}, false,
                    7, false);
    assert_prologue((const uint8_t[PROLOGUE_BYTES]){0x48, 0x85, 0xd2, 0x75, 0x0b}, false, 3, false);
}

/* Three chunks of 256 bytes in a row, by their headers. It asks about the one in the middle. */
static bool middle_is_in_heap(uint64_t first, uint64_t middle, uint64_t last)
{
    const uint64_t words[] = {[1] = first, [32] = 256, [33] = middle, [65] = last};
    FILE *file = tmpfile();
    struct regions regions = {0};
    struct memory *memory = memory_new(fileno(file), &regions, 0);

    assert_int_equal(pwrite(fileno(file), words, sizeof(words), 0), sizeof(words));

    bool is_in_heap = chunk_is_in_heap(memory, 256 + 16, 240);

    memory_free(memory);
    fclose(file);
    return is_in_heap;
}

TEST(a_block_that_was_freed_between_slices_is_known_by_the_headers)
{
    assert_true(middle_is_in_heap(257, 257, 257));
    assert_true(middle_is_in_heap(257, 256, 257));  /* The one before it is free */
    assert_false(middle_is_in_heap(257, 257, 256)); /* It is free */
    assert_false(middle_is_in_heap(257, 513, 257)); /* It took in the next one */
    assert_false(middle_is_in_heap(769, 256, 257)); /* The one before took in both */
    assert_false(middle_is_in_heap(257, 129, 257)); /* A smaller one is in its place */
    assert_false(middle_is_in_heap(257, 259, 257)); /* It is a mapping */
}

TEST(slices_are_judged_without_their_gaps)
{
    struct burst_result burst = {.began_seconds = 2,
                                 .slices = {{2, 0.1, 0}, {4.5004, 0.2, 0}, {7, 0.1, 0}}};

    assert_near(burst_recorded_by(&burst, 5), 3, 1e-6);
    burst.slice_count = 3;
    assert_near(burst_recorded_by(&burst, 2.05), 0.05, 1e-6);
    assert_near(burst_recorded_by(&burst, 4.5), 0.1, 1e-6);
    assert_near(burst_recorded_by(&burst, 7.05), 0.35, 1e-6);
}

TEST(what_a_slice_finds_where_the_job_seldom_allocates_is_not_scaled_up)
{
    struct burst_result burst = {.recorded_seconds = 0.8,
                                 .slices = {{2, 0.1, 0.09}, {4.5, 0.6, 0.1}, {7, 0.1, 0.12}}};

    assert_true(isinf(burst_most_slowdown(&burst, 4.6)));
    burst.slice_count = 3;
    assert_near(burst_most_slowdown(&burst, 2.05), 80, 1e-6);
    assert_near(burst_most_slowdown(&burst, 4.6), 1.6, 1e-6);
    assert_true(isinf(burst_most_slowdown(&burst, 7.05)));
}

TEST(a_list_that_may_be_emptied_in_each_epoch_settles_nothing)
{
    struct holder holder = {.name = "outputs", .bytes = 12 * MIB, .bytes_per_second = MIB};

    assert_true(settling_trusts(&holder, 20, 30));
    assert_false(settling_trusts(&holder, 600, 30));
    holder.bytes = 40 * MIB;
    assert_true(settling_trusts(&holder, 600, 30));
    holder.name = NULL;
    assert_false(settling_trusts(&holder, 600, 30));
}

/* A collector with 100 objects in its oldest generation, in a file that stands for memory. */
enum { GC = 0x1000, TYPE = 0x1400, NAME = 0x1800, NODES = 0x2000, NODE_COUNT = 100 };
static uint64_t heap[0x4000 / 8];

static uint64_t node(uint64_t index)
{
    const struct python_layout *layout = python_layout_of(11);

    return index == NODE_COUNT ? GC + layout->gc_generations + 2ULL * layout->gc_generation_bytes
                               : NODES + 64 * index;
}

static void build_lists(void)
{
    const uint64_t empty[] = {GC + 24, GC + 48, GC + 104};

    for (size_t i = 0; i < ARRAY_SIZE(empty); i++)
        heap[empty[i] / 8] = heap[empty[i] / 8 + 1] = empty[i];
    heap[(TYPE + OBJECT_TYPE) / 8] = TYPE;
    heap[(TYPE + TYPE_NAME) / 8] = NAME;
    heap[(TYPE + TYPE_BASIC_SIZE) / 8] = 16;
    heap[(TYPE + TYPE_FLAGS) / 8] = 1ULL << 31;
    heap[NAME / 8] = 'T';
    for (uint64_t i = 0; i <= NODE_COUNT; i++) {
        heap[node(i) / 8] = node((i + 1) % (NODE_COUNT + 1));
        heap[node(i) / 8 + 1] = node((i + NODE_COUNT) % (NODE_COUNT + 1));
        if (i < NODE_COUNT) {
            heap[node(i) / 8 + 2] = 1;
            heap[node(i) / 8 + 3] = TYPE;
        }
    }
}

static void count(void *total, uint64_t object, struct python_type *type)
{
    (void)object, (void)type;
    ++*(int *)total;
}

static void assert_census(int objects, bool complete)
{
    int fd = memfd_create("heap", 0), total = 0;
    struct regions regions = {0};
    struct python python = {{python_layout_of(11), .gc = GC}, memory_new(fd, &regions, MIB), NULL};
    struct cpu_budget budget = cpu_budget_of(60, NULL);

    assert_int_equal(write(fd, heap, sizeof(heap)), sizeof(heap));
    assert_int_equal(census_take(&python, &budget, count, &total), complete);
    assert_int_equal(total, objects);
    assert_false(budget.spent);
    python_forget(&python);
    memory_free(python.memory);
    close(fd);
}

TEST(a_census_gets_round_a_break_and_owns_up_to_two)
{
    build_lists();
    assert_census(100, true);
    heap[node(30) / 8] = node(10);
    assert_census(100, true);
    heap[node(30) / 8] = 0xdead0000;
    assert_census(100, true);
    heap[node(60) / 8 + 1] = 0;
    assert_census(71, false);
}

TEST(names_are_as_their_authors_wrote_them)
{
    static const char *const names[][2] = {
        {"malloc@@GLIBC_2.2.5", "malloc"},
        {"_ZNSt6vectorIiSaIiEE9push_backERKi", "std::vector::push_back"},
        {"_ZN1a3maxIiEET_S1_S1_", "a::max"},
        {"_ZN12_GLOBAL__N_14readIPFviEEEvT_", "(anonymous namespace)::read"},
        {"_ZNK1AIiEltERKS0_", "A::operator<"},
        {"_ZN1AlsIiEERS_T_", "A::operator<<"},
        {"_ZN1AixEm", "A::operator[]"},
        {"_Znwm", "operator new"},
        {"_Znam", "operator new[]"},
        {"_ZZNK1A3runEvENKUliE_clEi", "A::run::{lambda#1}::operator()"},
        {"_ZN1A4nameB5cxx11Ev.cold", "A::name"},
        {"_ZNKR1A3getEv", "A::get"},
        {"allocate<std::pair<int, char> >", "allocate"},
    };
    char name[256];

    for (size_t i = 0; i < ARRAY_SIZE(names); i++)
        assert_string_equal(function_name_for_people(name, sizeof(name), names[i][0]), names[i][1]);
    assert_string_equal(path_short_name("/v/lib/python3.12/site-packages/transformers/trainer.py"),
                        "transformers/trainer.py");
    assert_string_equal(path_short_name("/usr/lib/python3.11/queue.py"), "python3.11/queue.py");
    assert_string_equal(path_short_name("/src/trainer.py"), "trainer.py");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_watchpoint_that_traps_before_the_write_still_gives_what_was_written),
        cmocka_unit_test(an_unmap_splits_what_it_cuts_and_counts_what_is_older),
        cmocka_unit_test(a_remap_moves_the_old_part_and_adds_the_new),
        cmocka_unit_test(a_gpu_mapping_stays_until_its_last_gpu_lets_go),
        cmocka_unit_test(regions_are_parsed_and_grouped_into_modules),
        cmocka_unit_test(packages_and_the_system_are_not_the_users_own),
        cmocka_unit_test(a_probe_moves_to_a_push_only_past_what_spares_the_arguments),
        cmocka_unit_test(a_block_that_was_freed_between_slices_is_known_by_the_headers),
        cmocka_unit_test(slices_are_judged_without_their_gaps),
        cmocka_unit_test(what_a_slice_finds_where_the_job_seldom_allocates_is_not_scaled_up),
        cmocka_unit_test(a_list_that_may_be_emptied_in_each_epoch_settles_nothing),
        cmocka_unit_test(names_are_as_their_authors_wrote_them),
        cmocka_unit_test(a_census_gets_round_a_break_and_owns_up_to_two),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
