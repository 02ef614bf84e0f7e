/* Units, times, safe text, samples and addresses. */
#include "unit.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/text.h"
#include "model/sample_buffer.h"
#include "output/exposition.h"
#include "output/listener.h"

struct example {
    const char *text;
    double value; /* NAN if it must be refused */
};

static void check_parser(int (*parse)(const char *, double *), const struct example *examples,
                         size_t count)
{
    for (size_t i = 0; i < count; i++) {
        double value = NAN;
        int err = parse(examples[i].text, &value);

        if (isnan(examples[i].value) ? err != -EINVAL : err || value != examples[i].value)
            fail_msg("'%s' gave %d, %g", examples[i].text, err, value);
    }
}

TEST(durations)
{
    static const struct example examples[] = {
        {"500ms", 0.5}, {"30s", 30},  {"10m", 600},   {"1.5h", 5400},
        {"7d", 604800}, {"3", 3},     {"", NAN},      {"s", NAN},
        {"-1s", NAN},   {"1e3", NAN}, {"nan", NAN},   {"0x10", NAN},
        {"1.2.3", NAN}, {"5M", NAN},  {"1h30m", NAN}, {"99999999999d", NAN}};

    check_parser(parse_duration, examples, ARRAY_SIZE(examples));
}

TEST(sizes)
{
    static const struct example examples[] = {
        {"8MiB", 8 * MIB}, {"1.5G", 1.5 * GIB}, {"4096", 4096}, {"2 kb", 2048}, {"1Ti", 0x1p40},
        {"7B", 7},         {"MiB", NAN},        {"1X", NAN},    {"1,5G", NAN},  {"9999999T", NAN}};

    check_parser(parse_size, examples, ARRAY_SIZE(examples));
}

TEST(wall_times)
{
    static const struct example examples[] = {{"2025-03-01T14:00:00Z", 1740837600},
                                              {"2025-03-01T16:00:00.25+02:00", 1740837600},
                                              {"2025-03-01 09:00", 1740837600},
                                              {"2025-03-01", 1740805200},
                                              {"2025-13-01", NAN},
                                              {"2025-03-01T25:00", NAN},
                                              {"yesterday", NAN}};

    setenv("TZ", "EST5", 1);
    tzset();
    check_parser(parse_wall_time, examples, ARRAY_SIZE(examples));
    assert_string_equal(format_wall_time(1740837600.9).text, "2025-03-01T14:00:00Z");
}

TEST(quantities)
{
    assert_string_equal(format_bytes(31.2 * GIB).text, "31.2 GiB");
    assert_string_equal(format_bytes(1023 * KIB).text, "1.0 MiB");
    assert_string_equal(format_bytes(NAN).text, "unknown");
    assert_string_equal(format_rate(MIB / 3600.0).text, "1.0 MiB/h");
    assert_string_equal(format_duration(41 * 60).text, "41 min");
    assert_string_equal(format_count(12345).text, "12.3k");
}

TEST(escaping)
{
    static const char *const examples[][2] = {
        {"größe 字 🙂", "größe 字 🙂"},
        {"\033[2J\n\x7f", "\\x1b[2J\\x0a\\x7f"},
        {"\xc2\x9b", "\\xc2\\x9b"},                            /* A control code in UTF-8 */
        {"\xc0\xaf\xed\xa0\x80", "\\xc0\\xaf\\xed\\xa0\\x80"}, /* Overlong, and a surrogate */
        {"cut\xe5\xad", "cut\\xe5\\xad"},
    };
    char out[64];

    for (size_t i = 0; i < ARRAY_SIZE(examples); i++)
        assert_string_equal(text_escape(out, sizeof(out), examples[i][0]), examples[i][1]);
    assert_string_equal(text_escape(out, 5, "ab字"), "ab");
    out[0] = '\0';
    assert_string_equal(labels_add(out, sizeof(out), "comm", "a\"\\\n"),
                        "comm=\"a\\\"\\\\\\\\x0a\"");
}

TEST(sample_buffer_covers_the_whole_series_evenly)
{
    struct sample_buffer samples = {0};

    for (int i = 0; i < 100000; i++) {
        sample_buffer_add_thinning(&samples, i, i);
        assert_true(samples.seconds[samples.count - 1] == i);
    }
    assert_in_range(samples.count, BUFFERED_SAMPLES / 2, BUFFERED_SAMPLES);
    for (uint32_t i = 0; i + 1 < samples.count; i++)
        assert_true(samples.seconds[i] == (i + 1) * 1024 - 1);
}

TEST(listen_addresses)
{
    static const char *const bad[] = {"", "80", "host:", "host:x", "::1:80", "[::1]", "a:65536"};
    struct listen_address address;

    assert_int_equal(listen_address_parse("[::1]:80", &address), 0);
    assert_string_equal(address.host, "::1");
    assert_int_equal(listen_address_parse(":10174", &address), 0);
    assert_string_equal(address.host, "");
    assert_string_equal(address.port, "10174");
    for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
        assert_int_equal(listen_address_parse(bad[i], &address), -EINVAL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(durations),
        cmocka_unit_test(sizes),
        cmocka_unit_test(wall_times),
        cmocka_unit_test(quantities),
        cmocka_unit_test(escaping),
        cmocka_unit_test(listen_addresses),
        cmocka_unit_test(sample_buffer_covers_the_whole_series_evenly),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
