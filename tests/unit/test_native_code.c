/* Which library is named for a site, and how that is shown and stored. */
#include <stdlib.h>
#include <string.h>

#include "explain/rank/native_code.h"
#include "output/explanation.h"
#include "unit.h"

#define LIBRARY "/env/site-packages/flow/libflow.so"

static const struct frame new = {"operator new", .module = "/usr/lib/libstdc++.so.6"};
static const struct frame vector = {"std::vector::reserve", .module = LIBRARY};
static const struct frame cache = {"flow::Cache::\033insert", .module = LIBRARY};
static const struct frame view = {"flow::view", .module = LIBRARY};
static const struct frame stripped = {.module = LIBRARY};
static const struct frame interpreter = {"PyBytes_FromSize", .module = "/env/bin/python3.8"};
static const struct frame line = {"step", "/work/train.py", .line = 9};

static struct explanation *explanation;
static struct site *site;

static int set_up(void **state)
{
    (void)state;
    explanation = calloc(1, sizeof(*explanation));
    explanation->holder_search = HOLDERS_COMPLETE;
    explanation->explained_share = 1;
    site = ARRAY_ADD(&explanation->sites, 1, (struct site){.share = 1, .where = frame_copy(&line)});
    return !site;
}

static int tear_down(void **state)
{
    (void)state;
    explanation_free(explanation);
    return 0;
}

#define ADD_STACK(rate, ...) add_stack(rate, (const struct frame *[]){__VA_ARGS__, &line, NULL})

static void add_stack(double rate, const struct frame *const *frames)
{
    struct stack stack = {rate, calloc(8, sizeof(struct frame)), 0};

    while (*frames)
        stack.frames[stack.depth++] = frame_copy(*frames++);
    site->bytes_per_second += rate;
    if (!ARRAY_ADD(&site->stacks, 8, stack))
        stack_release(&stack);
}

/* After it has been stored and read again. */
static bool is_shown(const char *wanted)
{
    json_t *json = explanation_to_json(explanation);
    struct explanation *stored = explanation_from_json(json);
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);

    explanation_print(out, stored);
    fclose(out);

    bool found = strstr(text, wanted);

    free(text);
    explanation_free(stored);
    json_decref(json);
    return found;
}

TEST(the_function_with_most_bytes_over_all_stacks_is_named)
{
    ADD_STACK(500, &new, &view);
    ADD_STACK(400, &new, &vector, &cache, &stripped, &view);
    ADD_STACK(300, &cache);
    native_code_find(site);
    assert_near(site->native.bytes_per_second, 700, 0);
    assert_true(is_shown("held by       native code, probably in libflow.so"));
    assert_true(is_shown("native code   flow/libflow.so\n"
                         "                in flow::Cache::\\x1binsert\n"
                         "                from flow::view\n"));
    site->memory = SITE_COPY_ON_WRITE;
    assert_false(is_shown("probably"));
    site->memory = SITE_MALLOC;
    explanation->explained_share = 0.02;
    assert_false(is_shown("probably"));
}

TEST(a_stripped_library_is_named_by_itself)
{
    ADD_STACK(500, &new, &stripped, &stripped);
    native_code_find(site);
    assert_int_equal(site->native.depth, 1);
    assert_true(is_shown("flow/libflow.so\n                in a function with no symbol\n"));
}

TEST(no_library_is_blamed_for_the_interpreters_objects)
{
    ADD_STACK(900, &interpreter, &view);
    ADD_STACK(100, &new, &view);
    native_code_find(site);
    assert_false(is_shown("native code"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(the_function_with_most_bytes_over_all_stacks_is_named,
                                        set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_stripped_library_is_named_by_itself, set_up, tear_down),
        cmocka_unit_test_setup_teardown(no_library_is_blamed_for_the_interpreters_objects, set_up,
                                        tear_down),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
