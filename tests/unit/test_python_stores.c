/* The line that adds to a variable, as read from the source. */
#include "unit.h"

#include "base/macros.h"
#include "explain/python/stores.h"

static const struct {
    const char *source, *name, *function;
    int line;
} cases[] = {
    {"kept = []\nkept.append(x)\n", "kept", NULL, 2},
    {"kept = []\r\n\r\nif ok: kept.extend(x)\r\n", "kept", NULL, 3},
    {"total = 0\ntotal += loss\nprint(total)", "total", NULL, 2},
    {"all = None\nall = torch.cat([all, out])", "all", NULL, 2},
    {"cache[keys[i]] = out\nif cache[k] == 1: pass", "cache", NULL, 1},
    {"log['loss'].append(x)", "log['loss']", NULL, 1},
    {"self.outputs.append(x)\noutputs.append(y)", "trainer.callbacks[0].outputs", NULL, 1},
    {"self.kept.append(x)\nkept.append(y)\nunkept.append(z)\nkept2.add(z)", "kept", NULL, 2},
    {"# kept.append(x)\nkept.append(y)  # kept.append(z)", "kept", NULL, 2},
    {"def a():\n  t += 1\ndef b(\n  x\n):\n\n  t += x\nt += 2", "t", "b", 7},
    {"async def b():\n\tt += x\n", "t", "b", 2},
    {"kept.append(x)\nkept.append(y)", "kept", NULL, 0},
    {"run(kept=kept)\nkept = []", "kept", NULL, 0},
    {"store(kept, x)", "kept", NULL, 0},
    {"kept[", "[0]", NULL, 0},
    {NULL, "kept", NULL, 0},
};

TEST(only_a_line_that_is_the_only_one_is_given)
{
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
        if (python_only_store(cases[i].source, cases[i].name, cases[i].function) != cases[i].line)
            fail_msg("not line %d of %s", cases[i].line, cases[i].source);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_a_line_that_is_the_only_one_is_given),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
