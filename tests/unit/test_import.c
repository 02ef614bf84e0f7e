/* The pieces that read a table's cells, and the packing and ordering of samples. */
#include <errno.h>
#include <math.h>
#include <stdlib.h>

#include "base/text.h"
#include "import/cells.h"
#include "import/datetime.h"
#include "import/figures.h"
#include "import/heading.h"
#include "import/import.h"
#include "unit.h"

TEST(numbers_are_read_with_either_mark)
{
    static const struct {
        const char *text;
        char mark, shows;
        double value;
        const char *rest;
    } cases[] = {
        {"1234", '.', 0, 1234, ""},
        {"12.5 MiB", '.', '.', 12.5, "MiB"},
        {"12,5", ',', ',', 12.5, ""},
        {"1,234,567.5", '.', '.', 1234567.5, ""},
        {"1.234.567,5", ',', ',', 1234567.5, ""},
        {"1\u00a0234\u00a0kB", '.', 0, 1234, "kB"},
        {"1,234", '.', '?', 1234, ""},
        {"0,250", ',', ',', 0.25, ""},
        {"-1.5E+3", '.', '.', -1500, ""},
    };
    double value;

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        assert_string_equal(number_parse(cases[i].text, cases[i].mark, &value), cases[i].rest);
        assert_true(value == cases[i].value);
        assert_int_equal(number_decimal_mark(cases[i].text), cases[i].shows);
    }
    assert_null(number_parse("-.", '.', &value));
}

static double seconds_between(const char *first, const char *second, int expected_error)
{
    struct calendar calendar = {0};
    struct datetime datetime;
    double from, to = NAN;

    assert_true(datetime_parse(first, &datetime));
    assert_int_equal(calendar_seconds(&calendar, &datetime, &from), 0);
    assert_true(datetime_parse(second, &datetime));
    assert_int_equal(calendar_seconds(&calendar, &datetime, &to), expected_error);
    return to - from;
}

TEST(times_are_read_in_many_spellings)
{
    static const char *const minute_apart[][2] = {
        {"2024-02-29T23:59:30Z", "2024-03-01T00:00:30Z"},
        {"2024-10-27T02:59:30+02:00", "2024-10-27T02:00:30+0100"},
        {"2024/12/31 23:59:00.250", "2025/01/01 00:00:00.250"},
        {"31.01.2024 23:59", "01.02.2024 00:00"},
        {"01/02/2024 23:59", "02/02/2024 00:00"},
        {"1/2/24 11:59 PM", "1/3/24 12:00 AM"},
        {"Jan 5, 2024 11:59:00 AM", "5 January 2024 12:00:00 PM"},
        {"Fri Jan  5 10:00:00 UTC 2024", "Fri Jan  5 10:01:00 UTC 2024"},
        {"23:59:30", "00:00:30"},
        {"31/12/2024 23:59", "01/01/2025 00:00"},
        {"Dec 31 23:59:30", "Jan  1 00:00:30"},
        {"Monday, September 30th, 2024 23:59", "1st Oct 2024 00:00"},
        {"23:59:00 2024-Aug-31", "[01/Sep/2024:00:00:00 +0000]"},
        {"20240131 23:59:00", "2024-02-01_00-00-00"},
        {"11:59:30\u202fAM", "12時00分30秒"},
        {"99:59:30", "100:00:30"},
    };
    struct datetime datetime;

    for (size_t i = 0; i < ARRAY_SIZE(minute_apart); i++)
        assert_true(fabs(seconds_between(minute_apart[i][0], minute_apart[i][1], 0) - 60) < 1e-3);
    seconds_between("01/02/2024", "03/05/2024", -EDOM);
    seconds_between("2024-01-01", "2024-02-30", -ERANGE);
    assert_false(datetime_parse("2024-13-01", &datetime));
    assert_false(datetime_parse("3:00.15", &datetime));
    assert_false(datetime_parse("10.1.0.79", &datetime));
    assert_false(datetime_parse("12:75", &datetime));
    assert_false(datetime_parse("May", &datetime));
}

TEST(headings_give_role_and_unit)
{
    static const struct {
        const char *name;
        enum role role;
        double unit_bytes;
    } cases[] = {
        {"memory.used [MiB]", ROLE_MEMORY, MIB},
        {"memory.total [MiB]", ROLE_SIDE_MEMORY, MIB},
        {"utilization.memory [%]", ROLE_PERCENT, 0},
        {"proc.memory.rssMB", ROLE_MEMORY, MIB},
        {"VmRSS (kB)", ROLE_MEMORY, KIB},
        {"RAM (G)", ROLE_MEMORY, GIB},
        {"pod b", ROLE_UNKNOWN, 0},
        {"elapsed_ms", ROLE_TIME, 0},
        {"global_step", ROLE_STEP, 0},
        {"gpu_uuid", ROLE_KEY, 0},
        {"mem_free_gb", ROLE_FREE, GIB},
        {"disk_free_gb", ROLE_OTHER, GIB},
        {"temp-8gb - system/proc.memory.availableMB", ROLE_AVAILABLE, MIB},
        {"big-mem - loss", ROLE_OTHER, 0},
        {"run - system/gpu.0.memoryAllocated", ROLE_PERCENT, 0},
        {"RSS (MB) - cpu-worker", ROLE_MEMORY, MIB},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        assert_int_equal(heading_parse(cases[i].name).role, cases[i].role);
        assert_true(heading_parse(cases[i].name).unit_bytes == cases[i].unit_bytes);
    }
}

TEST(cells_lose_their_quotes_and_keep_their_units)
{
    char quoted[] = " a ,\"b,\"\"c\"\"\",,=\"7\"";
    char spaced[] = "  12:00   340 MiB\t5 % ";
    char *cells[MAX_COLUMNS];

    assert_int_equal(cells_split(quoted, ',', cells), 4);
    assert_string_equal(cells[0], "a");
    assert_string_equal(cells[1], "b,\"c\"");
    assert_string_equal(cells[2], "");
    assert_string_equal(cells[3], "7");
    assert_int_equal(cells_split(spaced, ' ', cells), 3);
    assert_string_equal(cells[1], "340 MiB");
}

TEST(a_printed_line_gives_labelled_figures)
{
    static const char *const cases[][2] = {
        {"epoch:0step:25 1198.8", "epoch=0 step=25 value=1198.8 "},
        {"07: 498.11MB, 0.61s", "counter=07 value=498.11MB value=0.61s "},
        {"Epoch [1][50/90] eta: 7:59:10, lr 1e-4", "Epoch=1 progress=50 lr=1e-4 "},
        {"Memory at step 3: 1.5/16 GB", "step=3 Memory at=1.5/16 GB "},
        {"pod=web-1 9 MB used, 44MB/s", "pod=web-1 used=9 MB value=44MB/s "},
    };
    static struct figures figures;

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        char line[64], found[128] = "";

        figures_find(text_copy(line, sizeof(line), cases[i][0]), &figures);
        for (struct figure *one = figures.items; one < figures.items + figures.count; one++)
            text_append(found, sizeof(found), "%s=%.*s ", one->label, (int)(one->end - one->start),
                        one->start);
        assert_string_equal(found, cases[i][1]);
    }
}

/* Each sample's bytes are its place in the expected order. */
static void assert_ordered(const double *seconds, const double *places, size_t count)
{
    struct recording recording = {0};
    struct recorded_series *series;

    assert_int_equal(recording_add_series(&recording, "test", SIGNAL_HOST, &series), 0);
    for (size_t i = 0; i < count; i++) {
        struct sample sample = {1.7e9 + seconds[i], places[i] * GIB};

        assert_int_equal(recording_add_sample(&recording, series, sample), 0);
    }
    assert_int_equal(recording_add_sample(&recording, series, (struct sample){0, -1}), -ERANGE);

    struct sample *samples = import_ordered_samples(&recording, series);

    for (size_t i = 0; i < count; i++) {
        assert_true(samples[i].bytes == (double)i * GIB);
        assert_true(samples[i].seconds - samples[0].seconds == (double)i);
    }
    free(samples);
    recording_clear(&recording);
}

TEST(samples_come_out_in_order)
{
    static const double newest_first[] = {4, 3, 2, 1, 0};
    static const double shuffled[] = {2, 0, 4, 1, 3};
    static const double parts_swapped[] = {5, 6, 7, 8, 9, 0, 1, 2, 3, 4};
    static const double clock_set_back[] = {0, 1, 2, 3, 4, 5, 1, 2, 3, 4, 5, 6};
    static const double as_written[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11};

    assert_ordered(newest_first, newest_first, ARRAY_SIZE(newest_first));
    assert_ordered(shuffled, shuffled, ARRAY_SIZE(shuffled));
    assert_ordered(parts_swapped, parts_swapped, ARRAY_SIZE(parts_swapped));
    assert_ordered(clock_set_back, as_written, ARRAY_SIZE(as_written));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_are_read_with_either_mark),
        cmocka_unit_test(times_are_read_in_many_spellings),
        cmocka_unit_test(headings_give_role_and_unit),
        cmocka_unit_test(cells_lose_their_quotes_and_keep_their_units),
        cmocka_unit_test(a_printed_line_gives_labelled_figures),
        cmocka_unit_test(samples_come_out_in_order),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
