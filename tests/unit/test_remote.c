/* The readers of PyTorch's structures and of malloc's, on layouts that no release has. */
#include "explain/holders/tally.h"
#include "made_up_memory.h"
#include "made_up_torch.h"
#include "remote/malloc_arenas.h"

static uint64_t words[MADE_UP_BYTES / 8];
static struct regions regions;

static const struct torch_layout shifted = {24, 32, 80, 32, 72, 104};

static int set_up(void **state)
{
    (void)state;
    regions = made_up_regions();
    return made_up_memory_open(&regions);
}

static void publish(void)
{
    made_up_memory_write(words, sizeof(words));
}

/* Of the last tensor, whose graph has all three. The caller gets the figures and nothing to free.
 */
static struct tally tally_last(struct torch_layout *learnt, struct graph_gain *gain)
{
    const uint64_t objects[] = {made_up_part(0, 0), made_up_part(1, 0), made_up_part(2, 0)};
    static struct tally_context context;
    struct tally tally = {&context, 1000, .times = 1};

    publish();
    context = (struct tally_context){.budget = cpu_budget_of(60, NULL)};
    torch_read_through(&context.torch, memory);
    torch_learn(&context.torch, objects, ARRAY_SIZE(objects));
    tally_add_tensor(&tally, tensor_of_object(&context.torch, objects[2]), gain);
    *learnt = context.torch.layout;
    torch_read_through(&context.torch, NULL);
    tally_release(&tally);
    return tally;
}

TEST(a_layout_is_learnt_from_the_objects)
{
    struct graph_gain gain = {.sequence = 0};
    struct torch_layout learnt;
    char name[24];

    made_up_torch(words, &shifted);

    struct tally tally = tally_last(&learnt, &gain);

    assert_memory_equal(&learnt, &shifted, sizeof(learnt));
    assert_false(tally.has_unsized_tensor);
    assert_near(size_total(&tally.size, SIZE_DATA), 24000, 0);
    assert_near(tally.size.of[SIZE_NODES], 3, 0);
    assert_string_equal(device_name(name, sizeof(name), tally.context->devices.devices[1]),
                        "cuda:2");
    assert_true(gain.has_that_node && gain.size.of[SIZE_NODES] == 2);
}

TEST(a_layout_that_makes_no_sense_gives_no_size)
{
    const uint64_t fields[] = {
        AT_OBJECT + shifted.object_tensor, AT_TENSOR + shifted.tensor_storage,
        AT_TENSOR + shifted.tensor_dimensions, AT_STORAGE + shifted.storage_bytes,
        AT_STORAGE + shifted.storage_data + DATA_DELETER};
    struct torch_layout learnt;

    for (size_t field = 0; field < ARRAY_SIZE(fields); field++) {
        made_up_torch(words, &shifted);
        for (unsigned int i = 0; i < MADE_UP_TENSORS; i++)
            words[made_up_part(i, fields[field]) / 8] = 77777;

        struct tally tally = tally_last(&learnt, NULL);

        assert_true(tally.has_unsized_tensor && size_total(&tally.size, SIZE_DATA) == 0);
    }
}

TEST(a_graph_that_runs_in_a_circle_is_walked_once)
{
    struct torch_layout learnt;

    made_up_torch(words, &shifted);
    words[made_up_part(0, AT_EDGES) / 8] = made_up_part(2, AT_NODE);
    assert_near(tally_last(&learnt, NULL).size.of[SIZE_NODES], 3, 0);
}

TEST(free_chunks_are_added_up_unless_their_links_are_broken)
{
    const uint64_t top = MADE_UP_CLASSES + 0x200, bin = top + 16ULL * 70, chunk = MADE_UP_OBJECTS;

    memset(words, 0, sizeof(words));
    for (uint64_t at = top; at < top + 16ULL * 127; at += 16)
        words[at / 8 + 2] = words[at / 8 + 3] = at;
    words[(top + 2064) / 8] = top - 96;
    words[bin / 8 + 2] = words[bin / 8 + 3] = chunk;
    words[chunk / 8 + 1] = 5000 | 1;
    words[chunk / 8 + 2] = words[chunk / 8 + 3] = bin;
    publish();
    assert_int_equal(malloc_arenas_find(memory, &regions), top);
    assert_near(malloc_arenas_free_bytes(memory, top), 5000, 0);
    words[chunk / 8 + 2] = chunk;
    publish();
    assert_true(isnan(malloc_arenas_free_bytes(memory, top)));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_layout_is_learnt_from_the_objects),
        cmocka_unit_test(a_layout_that_makes_no_sense_gives_no_size),
        cmocka_unit_test(a_graph_that_runs_in_a_circle_is_walked_once),
        cmocka_unit_test(free_chunks_are_added_up_unless_their_links_are_broken),
    };

    return cmocka_run_group_tests(tests, set_up, made_up_memory_close);
}
