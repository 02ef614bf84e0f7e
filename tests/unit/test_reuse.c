/* What is kept from one tick to the next: PIDs, open files and compressed text. */
#include "unit.h"

#include <errno.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/select.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/text.h"
#include "host/proc.h"
#include "output/exposition.h"
#include "output/gzip_parts.h"
#include "probe/roll.h"

#define TEXT_SIZE (1 << 18)

static void note_exit(void *gone, pid_t pid)
{
    text_append(gone, 64, "%d ", pid);
}

static void add_pids(struct roll *roll, const pid_t *pids)
{
    while (*pids)
        assert_true(roll_add(roll, *pids++));
}

static void check_exits(struct roll *roll, const pid_t *pids, const char *expected)
{
    char gone[64] = "";

    add_pids(roll, pids);
    roll_finish(roll, note_exit, gone);
    assert_string_equal(gone, expected);
}

TEST(each_exit_is_told_once_even_after_a_listing_that_failed)
{
    struct roll roll = {0};

    check_exits(&roll, (pid_t[]){0}, "");
    check_exits(&roll, (pid_t[]){1, 5, 7, 9, 0}, "");
    check_exits(&roll, (pid_t[]){9, 5, 5, 3, 0}, "1 7 ");
    add_pids(&roll, (pid_t[]){3, 4, 0});
    roll_abandon(&roll);
    check_exits(&roll, (pid_t[]){5, 0}, "3 4 9 ");
    check_exits(&roll, (pid_t[]){0}, "5 ");
    roll_clear(&roll);
}

static int count_descriptors(int first, int end)
{
    int count = 0;

    for (int fd = first; fd < end; fd++)
        count += close(dup(fd)) == 0;
    return count;
}

static int count_kept(void)
{
    return count_descriptors(FD_SETSIZE, 2 * FD_SETSIZE);
}

static void limit_descriptors(rlim_t count)
{
    struct rlimit limit;

    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = count;
    if (setrlimit(RLIMIT_NOFILE, &limit))
        skip();
}

/* Each by a path of its own. */
static void read_many(struct kept_files *files)
{
    char path[128] = "/proc/self", whole[160], text[32];

    kept_files_sweep(files);
    for (int i = 0; i < 100; i++) {
        text_append(path, sizeof(path), "/");
        text_format(whole, sizeof(whole), "%scomm", path);
        assert_true(kept_files_read(files, text, sizeof(text), whole) > 0);
        assert_string_equal(text, "test_reuse\n");
    }
}

TEST(kept_files_stay_within_their_share_and_out_of_the_way)
{
    struct kept_files files = {0};
    int low = count_descriptors(0, FD_SETSIZE);

    limit_descriptors(2048);
    read_many(&files);
    assert_int_equal(count_kept(), 0);
    read_many(&files);
    read_many(&files);
    assert_int_equal(count_kept(), 2048 / 64);
    assert_int_equal(count_descriptors(0, FD_SETSIZE), low);
    kept_files_sweep(&files);
    kept_files_sweep(&files);
    assert_int_equal(count_kept(), 0);

    read_many(&files);
    read_many(&files);
    limit_descriptors(1024);
    read_many(&files);
    assert_int_equal(count_kept(), 0);
    kept_files_clear(&files);
}

static pid_t start_child(void)
{
    pid_t pid = fork();

    if (pid == 0)
        _exit((int)sleep(120));
    assert_true(pid > 0);
    return pid;
}

static void end_child(pid_t pid)
{
    assert_true(kill(pid, SIGKILL) == 0 && waitpid(pid, NULL, 0) == pid);
}

/* A link stands in for a PID that passes from one process to another. */
TEST(a_kept_file_follows_its_path_to_the_next_process)
{
    char folder[] = "/tmp/memcreep-XXXXXX", link[64], target[64], text[65536];
    struct kept_files files = {0};
    struct proc_status status;

    limit_descriptors(2048);
    kept_files_sweep(&files);
    text_format(link, sizeof(link), "%s/status", mkdtemp(folder));
    for (int child = 0; child < 2; child++) {
        pid_t pid = start_child();

        assert_int_equal(symlink(text_format(target, sizeof(target), "/proc/%d/status", pid), link),
                         0);
        for (int i = 0; i < 3; i++) {
            assert_true(kept_files_read(&files, text, sizeof(text), link) > 0);
            assert_true(proc_parse_status(text, &status) == 0 && status.tgid == pid);
        }
        end_child(pid);
        unlink(link);
    }
    assert_int_equal(kept_files_read(&files, text, sizeof(text), link), -ENOENT);
    assert_int_equal(count_kept(), 0);
    kept_files_clear(&files);
    rmdir(folder);
}

TEST(statm_gives_the_anonymous_memory_of_a_live_process)
{
    struct proc_statm statm;

    assert_int_equal(proc_parse_statm("900 500 120 5 0 400 0\n", &statm), 0);
    assert_near(statm.anon_bytes, 380.0 * getpagesize(), 0);
    assert_near(statm.file_and_shmem_bytes, 120.0 * getpagesize(), 0);
    assert_int_equal(proc_parse_statm("0 0 0 0 0 0 0\n", &statm), -EINVAL);
    assert_int_equal(proc_parse_statm("900 500 12", &statm), -EINVAL);
}

struct scrape {
    struct gzip_parts gzip;
    char text[TEXT_SIZE];
    size_t size;
};

static void take_piece(void *context, const char *text, size_t size)
{
    struct scrape *scrape = context;

    assert_true(scrape->size + size <= TEXT_SIZE && text[size - 1] == '\n');
    memcpy(scrape->text + scrape->size, text, size);
    scrape->size += size;
    gzip_parts_add(&scrape->gzip, text, size);
}

/* All have the value 1, but for the one that is `odd`. zlib checks the sum and the length. */
static void check_scrape(struct scrape *scrape, int samples, int label_length, int odd)
{
    static char unpacked[TEXT_SIZE];
    struct exposition out = {.sink = take_piece, .context = scrape};
    char labels[1024];
    size_t size;

    scrape->size = 0;
    exposition_family(&out, "family", "Help.");
    for (int i = 0; i < samples; i++)
        exposition_sample(&out, text_format(labels, sizeof(labels), "n=\"%0*d\"", label_length, i),
                          "", 1 + (i == odd));
    exposition_flush(&out);

    char *packed = gzip_parts_finish(&scrape->gzip, &size);
    z_stream stream = {.next_in = (Bytef *)packed,
                       .avail_in = (uInt)size,
                       .next_out = (Bytef *)unpacked,
                       .avail_out = TEXT_SIZE};

    assert_int_equal(inflateInit2(&stream, 16 + MAX_WBITS), Z_OK);
    assert_int_equal(inflate(&stream, Z_FINISH), Z_STREAM_END);
    assert_int_equal(stream.avail_in, 0);
    assert_int_equal(stream.total_out, scrape->size);
    assert_memory_equal(unpacked, scrape->text, scrape->size);
    inflateEnd(&stream);
    free(packed);
}

TEST(a_scrape_is_current_whichever_parts_have_changed)
{
    static struct scrape scrape;

    check_scrape(&scrape, 0, 4, -1);
    check_scrape(&scrape, 1000, 4, -1);
    check_scrape(&scrape, 1000, 4, -1);
    check_scrape(&scrape, 1000, 4, 500);
    check_scrape(&scrape, 1000, 4, 999);
    check_scrape(&scrape, 129, 4, 0);
    check_scrape(&scrape, 200, 900, 7);
    check_scrape(&scrape, 1, 4, -1);
    gzip_parts_clear(&scrape.gzip);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_exit_is_told_once_even_after_a_listing_that_failed),
        cmocka_unit_test(kept_files_stay_within_their_share_and_out_of_the_way),
        cmocka_unit_test(a_kept_file_follows_its_path_to_the_next_process),
        cmocka_unit_test(statm_gives_the_anonymous_memory_of_a_live_process),
        cmocka_unit_test(a_scrape_is_current_whichever_parts_have_changed),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
