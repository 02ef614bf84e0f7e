/* The search for a tensor's data, in a made-up heap of glibc's. */
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/macros.h"
#include "remote/data_search.h"
#include "unit.h"

#define ALLOCATION    "N3phi10AllocationE"
#define BUFFER        "N10tensorflow6BufferIfEE"
#define LIBRARY_START MIB
#define HEAP_START    (2 * MIB)
#define GPU_START     (1ULL << 42)
#define HEAP_END      (8 * MIB)

static uint64_t words[HEAP_END / 8], top, library_top;
static struct data_routes routes;
static size_t objects_read;

static int set_up(void **state)
{
    (void)state;
    memset(words, 0, sizeof(words));
    routes = (struct data_routes){0};
    top = HEAP_START;
    library_top = LIBRARY_START;
    return 0;
}

static uint64_t allocate(uint64_t bytes)
{
    uint64_t address = top, size = MAX(roundup(bytes + 8, 16UL), 32);

    top += size;
    words[address / 8 - 1] = size | 1;
    words[top / 8 - 1] = 1;
    return address;
}

/* An object of that class, or of none, with two fields. */
static uint64_t object(const char *class, uint64_t first, uint64_t second)
{
    uint64_t table = library_top, address = allocate(24);

    library_top += 128;
    words[table / 8 + 1] = table + 16;
    words[table / 8 + 3] = table + 32;
    memcpy(&words[table / 8 + 4], class, strlen(class) + 1);
    words[address / 8] = *class ? table + 16 : 0;
    words[address / 8 + 1] = first;
    words[address / 8 + 2] = second;
    return address;
}

static uint64_t bytes_of(uint64_t tensor)
{
    struct region library_and_gpu[] = {
        {LIBRARY_START, HEAP_START - 4 * KIB, .inode = 1, .path = "lib.so"},
        {GPU_START, 2 * GPU_START, .path = ""}};
    struct regions regions = {{library_and_gpu, 2, 2}};
    int fd = memfd_create("heap", 0);
    struct data_query query = {memory_new(fd, &regions, MIB), 1, tensor, 24, 0};

    assert_int_equal(write(fd, words, top + 4 * KIB), top + 4 * KIB);

    uint64_t bytes = data_search(&routes, &query).bytes;

    objects_read = query.objects_read;
    memory_free(query.memory);
    close(fd);
    return bytes;
}

static uint64_t tensor_with(uint64_t owner, uint64_t stale)
{
    return object("", stale, object("N3phi6TensorE", owner, 0));
}

TEST(an_owner_may_count_bytes_or_items)
{
    assert_int_equal(bytes_of(tensor_with(object(ALLOCATION, allocate(40004), 40004), 0)), 40004);
    assert_int_equal(bytes_of(tensor_with(object(BUFFER, 10001, allocate(40004)), 0)), 40004);
    assert_int_equal(bytes_of(tensor_with(object(BUFFER, 1, allocate(4)), 0)), 24);
}

TEST(a_block_with_the_wrong_number_or_owner_is_no_data)
{
    assert_int_equal(bytes_of(tensor_with(object(BUFFER, allocate(40004), 7000), 0)), 0);
    assert_int_equal(bytes_of(tensor_with(object("N3phi5TableE", allocate(8000), 1000), 0)), 0);
}

TEST(a_tensor_on_a_gpu_does_not_get_the_size_of_something_near_it)
{
    uint64_t other = object(ALLOCATION, allocate(9000), 9000);

    assert_int_equal(bytes_of(tensor_with(object(ALLOCATION, GPU_START, other), 0)), 0);
}

TEST(the_owners_class_gives_the_unit_for_a_piece_of_a_pool)
{
    static const struct {
        const char *class;
        uint64_t item_bytes;
    } owners[] = {
        {ALLOCATION, 1},
        {"N10tensorflow6BufferIhEE", 1},
        {"N10tensorflow6BufferIN9ml_dtypes15float8_internal11float8_e5m2EEE", 1},
        {"N10tensorflow6BufferIN5Eigen4halfEEE", 2},
        {"N10tensorflow6BufferIN5Eigen8bfloat16EEE", 2},
        {BUFFER, 4},
        {"N10tensorflow6BufferIlEE", 8},
        {"N10tensorflow6BufferISt7complexIfEEE", 8},
        {"N10tensorflow6BufferISt7complexIdEEE", 16},
        {"N10tensorflow6BufferINS_7VariantEEE", 0},
    };
    uint64_t piece = roundup(allocate(2 * MIB) + 4 * KIB, 64UL);

    for (size_t i = 0; i < ARRAY_SIZE(owners); i++)
        assert_int_equal(bytes_of(tensor_with(object(owners[i].class, piece, 5000), 0)),
                         5000 * owners[i].item_bytes);
}

TEST(old_data_before_a_piece_of_a_pool_is_no_header)
{
    uint64_t piece = roundup(allocate(4 * MIB) + 4 * KIB, 64UL);

    words[piece / 8 - 3] = 2 * MIB;
    words[(piece + 2 * MIB) / 8 - 3] = 1;
    assert_int_equal(bytes_of(tensor_with(object(BUFFER, piece, 5000), 0)), 20000);
}

TEST(a_count_of_references_or_an_address_is_no_size_in_a_pool)
{
    uint64_t piece = roundup(allocate(2 * MIB) + 4 * KIB, 64UL);
    uint64_t allocator = object("N3tsl9AllocatorE", 0, 0);

    assert_int_equal(bytes_of(tensor_with(object(BUFFER, 50, piece), 0)), 0);
    assert_int_equal(bytes_of(tensor_with(object(BUFFER, piece, allocator), 0)), 0);
}

TEST(the_usual_route_beats_a_stale_pointer_to_nearer_data)
{
    uint64_t other = object(ALLOCATION, allocate(9000), 9000);

    for (int i = 0; i < 8; i++)
        assert_int_equal(bytes_of(tensor_with(object(ALLOCATION, allocate(500), 500), 0)), 500);
    assert_int_equal(bytes_of(tensor_with(object(ALLOCATION, allocate(700), 700), other)), 700);
    assert_int_equal(objects_read, 1);
}

TEST(a_ring_ends_the_search_and_a_hopeless_type_is_given_up)
{
    uint64_t last = object("", 0, 0), first = last;

    for (int i = 0; i < 3; i++)
        first = object("", first, first);
    words[last / 8 + 1] = first;
    assert_int_equal(bytes_of(first), 0);
    assert_int_equal(objects_read, 4);
    for (int i = 0; i < 32; i++)
        bytes_of(first);
    assert_int_equal(objects_read, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(an_owner_may_count_bytes_or_items, set_up),
        cmocka_unit_test_setup(a_block_with_the_wrong_number_or_owner_is_no_data, set_up),
        cmocka_unit_test_setup(a_tensor_on_a_gpu_does_not_get_the_size_of_something_near_it,
                               set_up),
        cmocka_unit_test_setup(the_owners_class_gives_the_unit_for_a_piece_of_a_pool, set_up),
        cmocka_unit_test_setup(old_data_before_a_piece_of_a_pool_is_no_header, set_up),
        cmocka_unit_test_setup(a_count_of_references_or_an_address_is_no_size_in_a_pool, set_up),
        cmocka_unit_test_setup(the_usual_route_beats_a_stale_pointer_to_nearer_data, set_up),
        cmocka_unit_test_setup(a_ring_ends_the_search_and_a_hopeless_type_is_given_up, set_up),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
