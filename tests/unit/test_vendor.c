/* When the vendor's helper is asked, waited for and let go. This program is its own helper. */
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/child.h"
#include "base/file.h"
#include "device/vendor.h"
#include "unit.h"

static struct vendor *vendor;
static double now;

/* "mute" never answers. The others have two GPUs, and say by their count how they were asked. */
static int serve(const char *kind)
{
    static struct device_report report;
    char request;
    int answers = 0;

    while (read(STDIN_FILENO, &request, 1) == 1) {
        report.status = strcmp(kind, "no-library") == 0 ? REPORT_NO_LIBRARY : REPORT_OK;
        report.device_count = request == ASK_ALL_GPUS ? 2 : 1;
        report.entry_count = strcmp(kind, "busy") == 0;
        report.uvm_files = 1;
        if (strcmp(kind, "shut-out") == 0) {
            report.entry_count = 1;
            report.device_count = 2;
            report.is_denied = report.devices[1].unreadable = answers++ == 1;
        }
        if (strcmp(kind, "mute") != 0)
            file_write_all(STDOUT_FILENO, &report, report_size(&report));
    }
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    vendor_free(vendor);
    return 0;
}

static struct demand open_files(unsigned int count)
{
    return (struct demand){true, count, false};
}

static bool tick(struct demand demand, double wait_seconds)
{
    now += 1;
    vendor_ask(vendor, now, demand);
    return vendor_collect(vendor, now, wait_seconds);
}

static void await_exit(void)
{
    siginfo_t info;

    assert_int_equal(waitid(P_ALL, 0, &info, WEXITED | WNOWAIT), 0);
}

static bool has_helper(void)
{
    siginfo_t info;

    return waitid(P_ALL, 0, &info, WEXITED | WNOWAIT | WNOHANG) == 0;
}

/* It falls when the helper's socket is closed. */
static int lowest_free_descriptor(void)
{
    int fd = dup(STDERR_FILENO);

    close(fd);
    return fd;
}

TEST(each_timeout_doubles_the_deadline)
{
    vendor = vendor_new("mute", 1);
    for (int seconds = 15; seconds <= 60; seconds *= 2) {
        do {
            tick(open_files(1), 0);
        } while (!has_helper());

        int socket = lowest_free_descriptor();

        now += seconds - 1;
        tick(open_files(1), 0);
        assert_int_equal(lowest_free_descriptor(), socket);
        tick(open_files(1), 0);
        assert_int_not_equal(lowest_free_descriptor(), socket);
        assert_non_null(strstr(vendor_detail(vendor), "persistence mode"));
        await_exit();
        vendor_collect(vendor, now, 0);
    }
}

TEST(a_missing_library_is_down_only_where_the_driver_is_loaded)
{
    vendor = vendor_new("no-library", 1);
    tick((struct demand){0}, 60);
    assert_int_equal(vendor_state(vendor), VENDOR_ABSENT);
    await_exit();
    for (int i = 0; i < 50; i++) {
        tick((struct demand){0}, 60);
        assert_false(has_helper());
    }
    tick(open_files(1), 60);
    assert_int_equal(vendor_state(vendor), VENDOR_DOWN);
    assert_non_null(strstr(vendor_detail(vendor), "NVIDIA's runtime"));
}

TEST(the_helpers_own_uvm_file_does_not_keep_it)
{
    vendor = vendor_new("idle", 1);
    assert_true(tick(open_files(0), 60));
    assert_true(tick(open_files(1), 60));
    assert_true(tick(open_files(1), 60));
    await_exit();
    for (int i = 0; i < 800; i++)
        assert_false(tick(open_files(0), 60));
    assert_false(has_helper());
    assert_true(tick(open_files(1), 60));
}

TEST(access_is_lost_though_a_gpu_that_is_held_still_answers)
{
    vendor = vendor_new("shut-out", 1);
    for (int i = 0; i < 3; i++) {
        assert_true(tick(open_files(2), 60));
        assert_int_equal(vendor_has_lost_access(vendor), i == 1);
    }
}

static int surveys_in(int seconds, struct demand demand)
{
    int surveys = 0;

    for (int i = 0; i < seconds; i++) {
        assert_true(tick(demand, 60));
        surveys += vendor_report(vendor)->device_count == 2;
        demand.has_new_gpu = false;
    }
    return surveys;
}

TEST(idle_gpus_are_looked_at_after_a_sign_and_otherwise_seldom)
{
    vendor = vendor_new("busy", 1);
    assert_int_equal(surveys_in(1, open_files(2)), 1);
    assert_in_range(surveys_in(60, open_files(3)), 29, 30);
    assert_int_equal(surveys_in(1200, open_files(3)), 10);
    assert_int_equal(surveys_in(60, open_files(5)), 30);
    assert_int_equal(surveys_in(60, (struct demand){true, 5, true}), 30);
    assert_int_equal(surveys_in(60, open_files(3)), 0);
}

#define VENDOR_TEST(name) cmocka_unit_test_teardown(name, tear_down)

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        VENDOR_TEST(each_timeout_doubles_the_deadline),
        VENDOR_TEST(a_missing_library_is_down_only_where_the_driver_is_loaded),
        VENDOR_TEST(the_helpers_own_uvm_file_does_not_keep_it),
        VENDOR_TEST(access_is_lost_though_a_gpu_that_is_held_still_answers),
        VENDOR_TEST(idle_gpus_are_looked_at_after_a_sign_and_otherwise_seldom),
    };

    child_adopt(argv[0]);
    return argc > 1 ? serve(argv[1]) : cmocka_run_group_tests(tests, NULL, NULL);
}
