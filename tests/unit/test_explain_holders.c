/* Which variables are shown as holders, how they are merged, and which hints they get. */
#include <stdlib.h>
#include <string.h>

#include "explain/holders/watchpoints.h"
#include "explain/rank/hints.h"
#include "explain/rank/holders.h"
#include "unit.h"

#define GROWTH(...) series_growth(&(struct series){{__VA_ARGS__}}, LAST_LOOK)

TEST(a_holder_must_keep_growing)
{
    assert_int_equal(GROWTH(0, 10, 20, 30, 40, 50, 60), GROWTH_STEADY);
    assert_int_equal(GROWTH(5, 5, 6, 6, 7, 7, 8), GROWTH_STEADY);
    assert_int_equal(GROWTH(-1, -1, 0, 10, 20, 30, 40), GROWTH_STEADY);
    assert_int_equal(GROWTH(1, 1, 1, 2, 2, 3, 3), GROWTH_DOUBTFUL);
    assert_int_equal(GROWTH(0, 10, 20, 20, 20, 20, 20), GROWTH_NONE);
    assert_int_equal(GROWTH(0, 0, 0, 0, 0, 0, 900), GROWTH_NONE);
    assert_int_equal(GROWTH(0, 40, 80, 10, 50, 90, 130), GROWTH_NONE);
    assert_int_equal(GROWTH(0, 10, 20, -1, 40, 50, 60), GROWTH_NONE);
}

static struct heap_findings heaps[3];
static struct explanation *explanation;

/* The user's list of ten tensors a second, which has grown for a minute. */
static struct grown *add(pid_t pid, const char *name, const char *device, double rate)
{
    struct grown *grown = ARRAY_ADD(&heaps[pid].grown, MAX_GROWN,
                                    (struct grown){holder_unknown(), GROWTH_STEADY, .own = true,
                                                   .authored = true, .reaches_array = true});
    struct holder *holder = &grown->holder;
    struct device_bytes *memory = holder_memory_on(holder, device);

    holder->pid = pid;
    holder->name = strdup(name);
    holder->items_per_second = 10;
    holder->bytes = memory->bytes = memory->data_bytes = 60 * rate;
    holder->bytes_per_second = memory->bytes_per_second = rate;
    return grown;
}

static struct grown *plain(struct grown *grown, bool authored)
{
    grown->reaches_array = false;
    grown->own = grown->authored = authored;
    return grown;
}

/* Returns the names of the holders, in order. */
static const char *choose(struct process_growth growth)
{
    struct heap_findings *all[] = {&heaps[0], &heaps[1], &heaps[2]};
    static char names[256];

    explanation_free(explanation);
    explanation = calloc(1, sizeof(*explanation));
    for (size_t i = 0; i < ARRAY_SIZE(heaps); i++)
        holders_score(&heaps[i].grown, &growth);
    holders_collect(explanation, all, ARRAY_SIZE(all));
    for (size_t i = 0; i < ARRAY_SIZE(heaps); i++) {
        ARRAY_EACH(grown, &heaps[i].grown)
            holder_release(&grown->holder);
        free(heaps[i].grown.items);
        heaps[i] = (struct heap_findings){0};
    }
    *names = '\0';
    ARRAY_EACH(holder, &explanation->holders)
        snprintf(names + strlen(names), sizeof(names) - strlen(names), "%s ", holder->name);
    return names;
}

static const struct process_growth flat = {0}, growing = {.staying = MIB, .rise = MIB};

TEST(holders_are_ranked_by_bytes_and_must_fit_the_growth)
{
    add(0, "labels", "cpu", 40 * KIB);
    add(0, "logits", "cuda:1", 9 * MIB);
    plain(add(0, "losses", "cpu", 320), true);
    plain(add(0, "library.cache", "cpu", 700 * KIB), false);
    plain(add(0, "library.names", "cpu", 50 * KIB), false);
    assert_string_equal(choose(growing), "logits library.cache labels ");
}

TEST(doubtful_growth_needs_the_footprint_to_rise_unless_it_is_on_a_device)
{
    add(0, "batch", "cpu", MIB)->growth = GROWTH_DOUBTFUL;
    add(0, "history", "cuda:0", MIB)->growth = GROWTH_DOUBTFUL;
    assert_string_equal(choose(flat), "history ");
    add(0, "history", "cpu", MIB)->growth = GROWTH_DOUBTFUL;
    assert_string_equal(choose((struct process_growth){.rise = MIB}), "history ");
}

TEST(small_results_are_a_trickle_unless_they_keep_a_graph_or_split_the_heap)
{
    struct process_growth slow = {.staying = 12 * KIB};

    add(0, "hard", "cpu", 8 * KIB);
    assert_true(holders_score(&heaps[0].grown, &slow));
    assert_false(holders_score(&heaps[1].grown, &slow));
    assert_string_equal(choose(slow), "");
    add(0, "losses", "cpu", 8 * KIB)->holder.holding = HOLDING_GRAPH;
    assert_string_equal(choose(slow), "losses ");
    add(0, "kept", "cpu", 8 * KIB);
    assert_string_equal(choose((struct process_growth){8 * KIB, MIB, .is_fragmenting = true}),
                        "kept ");
}

TEST(an_unknown_size_is_withheld_but_its_holder_is_shown)
{
    struct grown *grown = add(0, "tables", "cpu", 900);

    grown->has_unsized_array = true;
    grown->holder.unsized_type = strdup("Tensor");
    grown->holder.memory.items->data_bytes = 0;
    assert_string_equal(choose(growing), "tables ");
    assert_true(isnan(explanation->holders.items->bytes) &&
                !explanation->holders.items->memory.count);
}

static struct grown *searched(const char *name, double rate)
{
    struct grown *grown = add(0, name, "cpu", rate);

    grown->has_unsized_array = grown->has_searched_array = true;
    grown->holder.unsized_type = strdup("Tensor");
    return grown;
}

TEST(another_frameworks_tensors_are_taken_at_their_size_if_that_explains_the_growth)
{
    searched("outputs", MIB);
    searched("losses", 900);
    assert_string_equal(choose(growing), "outputs ");
    assert_null(explanation->holders.items->unsized_type);
    searched("losses", 900);
    assert_string_equal(choose(growing), "losses ");
    assert_string_equal(explanation->holders.items->unsized_type, "Tensor");
    searched("in_a_pool", 900);
    assert_string_equal(choose((struct process_growth){.rise = MIB, .filling = MIB}), "in_a_pool ");
    searched("losses", 900);
    assert_string_equal(choose((struct process_growth){.rise = MIB}), "");
}

TEST(a_librarys_other_reference_to_the_same_data_is_left_out)
{
    struct newest_data data = {{0x1000}, 1};

    plain(add(0, "shell.hidden", "cpu", 1.1 * MIB), false)->newest = data;
    add(0, "Out", "cpu", MIB)->newest = data;
    add(0, "mine_too", "cpu", 0.9 * MIB)->newest = data;
    assert_string_equal(choose(growing), "Out mine_too ");
}

TEST(families_and_alike_processes_are_merged)
{
    static const char *const names[] = {"by[0].rows", "by[1].rows", "by['a'].rows", "by[...].rows"};

    for (size_t i = 0; i < ARRAY_SIZE(names); i++)
        add(0, names[i], "cpu", 10 * KIB)->holder.items_per_second = 100;
    add(1, "seen", "cpu", MIB)->holder.role = strdup("rank 0, DataLoader worker 1");
    add(2, "seen", "cpu", 0.5 * MIB)->holder.role = strdup("rank 1, DataLoader worker 0");
    assert_string_equal(choose(flat), "seen by[*].rows ");

    const struct holder *seen = explanation->holders.items;

    assert_string_equal(seen->role, "DataLoader workers");
    assert_true(seen->pid == 1 && seen->other_pids.count == 1 && *seen->other_pids.items == 2);
    assert_near(seen->memory.items->bytes_per_second, 1.5 * MIB, 0);
}

TEST(hints_follow_only_what_was_measured)
{
    struct frame caller = {.file = "train.py", .line = 3};

    add(0, "outputs", "cpu", MIB);
    add(0, "total", "cpu", 40 * KIB)->holder.holding = HOLDING_GRAPH;
    choose(growing);
    hints_add(explanation, &(struct hint_evidence){.compiling = {2, &caller}});
    assert_true(explanation->hints.count == 0 && !explanation->next);
    hints_add(explanation,
              &(struct hint_evidence){.compiling = {6, &caller}, .step_seconds = 12.2});
    assert_int_equal(explanation->hints.count, 1);
    assert_non_null(strstr(*explanation->hints.items, "6 of 6 parts of the run, from train.py:3"));
    assert_non_null(strstr(explanation->next, "--duration 3m"));
}

TEST(a_word_that_is_new_at_the_last_look_gives_way_to_one_that_was_watched)
{
    struct watched_word words[] = {
        {0x10, true, 1}, {0x20, true, 1}, {0x30, true, 2}, {0x40, false, 2}};
    struct grown suspects[] = {
        {.word = {0x50, false, 1}}, {.word = words[2]}, {.word = {0x60, false, 3}}};

    watchpoints_restore_words(
        &(struct watchpoints){.words = {.items = words, .count = ARRAY_SIZE(words)}},
        &(struct grown_list){.items = suspects, .count = ARRAY_SIZE(suspects)});
    assert_int_equal(suspects[0].word.address, 0x20);
    assert_true(suspects[0].word.is_length);
    assert_int_equal(suspects[1].word.address, 0x30);
    assert_int_equal(suspects[2].word.address, 0x60);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_holder_must_keep_growing),
        cmocka_unit_test(holders_are_ranked_by_bytes_and_must_fit_the_growth),
        cmocka_unit_test(doubtful_growth_needs_the_footprint_to_rise_unless_it_is_on_a_device),
        cmocka_unit_test(small_results_are_a_trickle_unless_they_keep_a_graph_or_split_the_heap),
        cmocka_unit_test(an_unknown_size_is_withheld_but_its_holder_is_shown),
        cmocka_unit_test(
            another_frameworks_tensors_are_taken_at_their_size_if_that_explains_the_growth),
        cmocka_unit_test(a_librarys_other_reference_to_the_same_data_is_left_out),
        cmocka_unit_test(families_and_alike_processes_are_merged),
        cmocka_unit_test(hints_follow_only_what_was_measured),
        cmocka_unit_test(a_word_that_is_new_at_the_last_look_gives_way_to_one_that_was_watched),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);

    explanation_free(explanation);
    return failed;
}
