/* The search for the totals of PyTorch's GPU allocator, on rare layouts and states. */
#include "base/macros.h"
#include "made_up_allocator.h"
#include "made_up_memory.h"

#define NATIVE "N3c104cuda20CUDACachingAllocator6Native22NativeCachingAllocatorE"

static uint64_t words[ALLOCATOR_WORDS];
static const struct regions no_regions;
static struct cuda_allocator allocator;

static const struct allocator_layout usual = {80, 40, 0};
static const struct allocator_state busy = {3, 6 * MIB, 40 * MIB, 14 * MIB, 5, false};

static int set_up(void **state)
{
    (void)state;
    return made_up_memory_open(&no_regions);
}

static void publish(void)
{
    made_up_memory_write(words, sizeof(words));
}

static enum pool_state find(void)
{
    publish();
    return cuda_allocator_find(memory, ALLOCATOR_OBJECT, ALLOCATOR_LIBRARY_END, &allocator);
}

TEST(the_totals_are_placed_right_whatever_state_they_are_found_in)
{
    const struct allocator_layout layouts[] = {usual, {4000, 40, 40}, {8, 0, 0}, {800, 1200, 104}};
    const struct allocator_state states[] = {
        busy,
        {2, 256 * MIB, 256 * MIB, 0, 0, false}, /* Nothing freed yet */
        {1, 512, 2 * MIB, 2 * MIB - 512, 0, false},
        {0, 0, 20 * MIB, 0, 1, false},
        {2, 4 * MIB, 20 * MIB, 16 * MIB, 0, true},
    };
    struct cuda_statistics read;

    for (size_t i = 0; i < ARRAY_SIZE(layouts) * ARRAY_SIZE(states); i++) {
        const struct allocator_layout *layout = &layouts[i % ARRAY_SIZE(layouts)];

        made_up_allocator(words, NATIVE, layout);
        made_up_statistics(words, layout, 1, states[i / ARRAY_SIZE(layouts)]);
        assert_int_equal(find(), POOL_READ);
        made_up_statistics(words, layout, 0, busy);
        publish();
        assert_true(cuda_allocator_read(memory, &allocator, 0, &read));
        assert_near(read.totals.allocated_bytes, 6 * MIB, 0);
        assert_near(read.totals.reserved_bytes, 40 * MIB, 0);
        assert_near(read.totals.releasable_bytes, 20 * MIB, 0);
    }
}

TEST(an_unused_device_does_not_get_the_totals_of_the_next_in_memory)
{
    struct cuda_statistics read;

    made_up_allocator(words, NATIVE, &usual);
    words[ALLOCATOR_DEVICES / 8] = made_up_device(1) - 1600;
    made_up_statistics(words, &usual, 1, busy);
    assert_int_equal(find(), POOL_READ);
    for (size_t device = 0; device < 2; device++) {
        assert_true(cuda_allocator_read(memory, &allocator, device, &read));
        assert_int_equal(read.totals.allocated_bytes, device * busy.allocated);
    }
}

TEST(figures_that_do_not_add_up_are_no_reading)
{
    struct cuda_statistics read;

    made_up_allocator(words, NATIVE, &usual);
    made_up_statistics(words, &usual, 0, busy);
    assert_int_equal(find(), POOL_READ);
    words[(made_up_device(0) + usual.statistics) / 8 + 4UL * FIGURE_WORDS] += 512;
    publish();
    assert_false(cuda_allocator_read(memory, &allocator, 0, &read));
}

TEST(with_no_totals_the_state_says_why)
{
    made_up_allocator(words, NATIVE, &usual);
    assert_int_equal(find(), POOL_UNUSED);
    for (size_t i = made_up_device(0) / 8; i < ALLOCATOR_WORDS; i++)
        words[i] = i;
    assert_int_equal(find(), POOL_UNKNOWN_LAYOUT);
    made_up_allocator(words, "N3c1015CudaMallocAsync24CudaMallocAsyncAllocatorE", &usual);
    assert_int_equal(find(), POOL_ASYNC_BACKEND);
    made_up_allocator(words, "N5torch4cuda22CUDAPluggableAllocatorE", &usual);
    made_up_statistics(words, &usual, 0, busy);
    assert_int_equal(find(), POOL_OTHER_BACKEND);
}

TEST(a_uuid_is_taken_only_from_a_vector_that_fits)
{
    char label[DEVICE_SIZE];

    made_up_allocator(words, NATIVE, &(struct allocator_layout){8, 0, 0});
    words[ALLOCATOR_OBJECT / 8 + 2] = ALLOCATOR_DEVICES + 2 * 1008;
    words[(ALLOCATOR_DEVICES + 1008 + 256) / 8] = 0x01;
    publish();
    cuda_device_uuid(memory, ALLOCATOR_OBJECT + 8, 2, 1, label);
    assert_string_equal(label, "GPU-01000000-0000-0000-0000-000000000000");
    cuda_device_uuid(memory, ALLOCATOR_OBJECT + 8, 2, 0, label);
    assert_string_equal(label, "");
    cuda_device_uuid(memory, ALLOCATOR_OBJECT + 8, 8, 4, label);
    assert_string_equal(label, "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_totals_are_placed_right_whatever_state_they_are_found_in),
        cmocka_unit_test(an_unused_device_does_not_get_the_totals_of_the_next_in_memory),
        cmocka_unit_test(figures_that_do_not_add_up_are_no_reading),
        cmocka_unit_test(with_no_totals_the_state_says_why),
        cmocka_unit_test(a_uuid_is_taken_only_from_a_vector_that_fits),
    };

    return cmocka_run_group_tests(tests, set_up, made_up_memory_close);
}
