/* An explanation's forms, which must survive being stored and must keep hostile text as text. */
#include <stdlib.h>
#include <string.h>

#include "output/explanation.h"
#include "output/folded.h"
#include "unit.h"

/* As the first release stored it, with no sizes. */
static const char stored[] =
    "{\"pid\": 7, \"comm\": \"a\\u001b[2J\", \"processes\": 1, \"seconds\": 30,"
    " \"growth_bytes_per_second\": 2048, \"explained_share\": 0.5, \"holder_search\": \"complete\","
    " \"sites\": [{\"pid\": 7, \"bytes_per_second\": 1024, \"share\": 1, \"file\": \"/w/t.py\","
    "   \"line\": 3, \"function\": \"f;g\", \"source\": \"x = y()\", \"evidence\": \"allocated\","
    "   \"stack\": [{\"file\": \"/w/t.py\", \"line\": 3, \"function\": \"f;g\"},"
    "               {\"file\": \"/lib/u.py\", \"line\": 5, \"function\": \"wrapper\"},"
    "               {\"file\": \"/w/t.py\", \"line\": 9, \"function\": \"main\"}],"
    "   \"other_stacks\": [{\"bytes_per_second\": 24, \"stack\": [{\"module\": \"z.so\"}]}]}],"
    " \"holders\": [{\"name\": \"staged\", \"function\": \"read\", \"file\": \"/w/t.py\","
    "   \"type\": \"dict\", \"items\": 90, \"items_per_second\": 2, \"item_type\": \"Tensor\"}],"
    " \"hints\": [\"Do this.\"], \"notes\": [\"Mind that.\"]}";

static struct explanation *parse(const char *text)
{
    json_t *json = json_loads(text, 0, NULL);
    struct explanation *explanation = explanation_from_json(json);

    json_decref(json);
    return explanation;
}

static char *printed(const struct explanation *explanation, bool folded)
{
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);

    if (folded)
        assert_int_equal(folded_write(out, explanation), 0);
    else
        explanation_print(out, explanation);
    fclose(out);
    return text;
}

TEST(the_text_is_the_same_after_a_trip_through_json)
{
    struct explanation *first = parse(stored);
    json_t *json = explanation_to_json(first);
    struct explanation *second = explanation_from_json(json);
    char *texts[] = {printed(first, false), printed(second, false), printed(second, true)};

    assert_string_equal(texts[0],
                        "a\\x1b[2J (pid 7), watched for 30 s\n"
                        "Host memory grew by 7.0 MiB/h. These lines explain 50% of that.\n"
                        "\n"
                        "held by       `staged` in read(), t.py\n"
                        "              dict of 90 items, 120 more a minute; new: Tensor\n"
                        "allocated at  t.py:3 in f;g  | x = y()\n"
                        "              called from t.py:9 in main\n"
                        "              3.5 MiB/h (100%) from malloc\n"
                        "\n"
                        "try           Do this.\n"
                        "note          Mind that.\n");
    assert_string_equal(texts[1], texts[0]);
    assert_string_equal(texts[2],
                        "pid 7;main (/w/t.py:9);wrapper (/lib/u.py:5);f:g (/w/t.py:3) 30000\n"
                        "pid 7;[unknown] (z.so) 720\n");
    for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
        free(texts[i]);
    json_decref(json);
    explanation_free(first);
    explanation_free(second);
}

TEST(a_holder_has_its_sizes_and_the_line_that_keeps)
{
    struct explanation *first =
        parse("{\"pid\": 7, \"comm\": \"python\", \"role\": \"rank 3\", \"processes\": 4, "
              "\"seconds\": 30,"
              " \"growth_bytes_per_second\": 1000, \"held_bytes_per_second\": 900,"
              " \"free_bytes_per_second\": 60, \"sites\": [], \"next\": \"Wait.\", \"holders\": [{"
              "  \"pid\": 8, \"other_pids\": [9], \"role\": \"ranks\", \"name\": \"self.h\", "
              "\"class\": \"Net\","
              "  \"type\": \"Tensor\", \"holding\": \"graph\", \"graph_nodes\": 41, \"memory\": ["
              "   {\"device\": \"cpu\", \"bytes\": 2048},"
              "   {\"device\": \"cuda:3\", \"bytes\": 3145728, \"bytes_per_second\": 1024}],"
              "  \"kept_at\": {\"file\": \"/tmp/c.py\", \"cell\": 5, \"line\": 2, \"source\": "
              "\"f(\\u001b)\","
              "   \"library\": {\"file\": \"/site-packages/a/b.py\", \"line\": 9}}}]}");
    json_t *json = explanation_to_json(first);
    struct explanation *second = explanation_from_json(json);
    char *text = printed(second, false);

    assert_string_equal(
        text, "python (pid 7, rank 3, 4 processes), watched for 30 s\n"
              "Host memory grew by 3.4 MiB/h: 90% is held by these, 6% is free inside malloc,\n"
              "and 4% is unexplained.\n"
              "\n"
              "held by       `self.h` in Net (in 2 ranks together)\n"
              "              Tensor, with an autograd graph of 41 nodes\n"
              "              3.0 MiB on cuda:3 (+3.5 MiB/h), 2.0 KiB on the host\n"
              "kept at       In[5]:2  | f(\\x1b)\n"
              "              through a/b.py:9\n"
              "\n"
              "next          Wait.\n");
    free(text);
    json_decref(json);
    explanation_free(first);
    explanation_free(second);
}

TEST(damaged_json_is_refused_or_printed_as_unknown)
{
    struct explanation *odd =
        parse("{\"sites\": [3, {\"stack\": [null], \"line\": 1e99}], \"holders\": [[]],"
              " \"pid\": \"x\", \"notes\": [1]}");
    char *text = printed(odd, false);

    assert_non_null(strstr(text, "a stack that could not be read"));
    assert_null(parse("{\"sites\": 3}"));
    assert_null(parse("not JSON"));
    free(text);
    explanation_free(odd);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_text_is_the_same_after_a_trip_through_json),
        cmocka_unit_test(a_holder_has_its_sizes_and_the_line_that_keeps),
        cmocka_unit_test(damaged_json_is_refused_or_printed_as_unknown),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
