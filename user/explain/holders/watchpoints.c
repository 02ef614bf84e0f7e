#include "explain/holders/watchpoints.h"

#include <dirent.h>
#include <errno.h>
#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/text.h"

#define REGISTERS    4
#define MAX_THREADS  512
#define MAX_HITS     24 /* In each thread, after which the kernel itself turns it off */
#define ENOUGH_HITS  8
#define MIN_RATE     (0.5 * KIB)
#define UNSIZED_RATE (1.0 * MIB) /* Assumed, only to choose among suspects */
#define OWN_WEIGHT   4

static void remove_all(struct watchpoints *watchpoints)
{
    ARRAY_EACH(watchpoint, &watchpoints->set) {
        uint64_t hits = 0;

        if (read(watchpoint->fd, &hits, sizeof(hits)) > 0 && hits >= ENOUGH_HITS)
            address_set_add(&watchpoints->answered, watchpoint->address);
        close(watchpoint->fd);
    }
    watchpoints->set.count = 0;
}

static void set_in_thread(struct watchpoints *watchpoints, pid_t tid, int program_fd,
                          uint64_t address)
{
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_BREAKPOINT,
        .size = sizeof(attributes),
        .bp_type = HW_BREAKPOINT_W,
        .bp_addr = address,
        .bp_len = HW_BREAKPOINT_LEN_8,
        .sample_period = 1,
        .sample_type = PERF_SAMPLE_ADDR,
        .disabled = true,
        .exclude_kernel = true,
        .exclude_hv = true,
    };
    int fd = (int)syscall(SYS_perf_event_open, &attributes, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);

    if (fd >= 0 && !ioctl(fd, PERF_EVENT_IOC_SET_BPF, program_fd) &&
        !ioctl(fd, PERF_EVENT_IOC_REFRESH, MAX_HITS) &&
        ARRAY_ADD(&watchpoints->set, REGISTERS * MAX_THREADS, (struct watchpoint){address, fd})) {
        watchpoints->any_allowed = true;
        watchpoints->err = 0;
        return;
    }
    if (errno != ESRCH && !watchpoints->any_allowed)
        watchpoints->err = -errno;
    if (fd >= 0)
        close(fd);
}

static double urgency_of(const struct grown *suspect)
{
    double rate = suspect->holder.bytes_per_second;

    if (suspect->has_unsized_array || (suspect->holder.unsized_type && suspect->own))
        rate = MAX(rate, UNSIZED_RATE);
    return suspect->own ? OWN_WEIGHT * rate : rate;
}

/* NULL if no other is worth it. The words from `first` on have just been chosen. */
static const struct grown *choose(const struct watchpoints *watchpoints,
                                  const struct grown_list *suspects, size_t first)
{
    const struct grown *best = NULL;
    double most = MIN_RATE;

    ARRAY_EACH(suspect, suspects) {
        uint64_t address = suspect->word.address;
        bool is_free = address && !address_set_has(&watchpoints->answered, address);

        for (size_t i = first; i < watchpoints->words.count; i++)
            is_free &= watchpoints->words.items[i].address != address;
        if (is_free && urgency_of(suspect) > most) {
            most = urgency_of(suspect);
            best = suspect;
        }
    }
    return best;
}

void watchpoints_move(struct watchpoints *watchpoints, pid_t pid, int program_fd,
                      const struct grown_list *suspects)
{
    size_t first = watchpoints->words.count, count = 0, threads = 0;
    char path[32];

    remove_all(watchpoints);
    for (const struct grown *next; count < REGISTERS &&
                                   (next = choose(watchpoints, suspects, first)) &&
                                   ARRAY_ADD(&watchpoints->words, SIZE_MAX, next->word);)
        count++;

    DIR *folder = count ? opendir(text_format(path, sizeof(path), "/proc/%d/task", pid)) : NULL;

    for (struct dirent *entry; folder && threads < MAX_THREADS && (entry = readdir(folder));) {
        pid_t tid = (pid_t)strtol(entry->d_name, NULL, 10);

        threads += tid > 0;
        for (size_t i = 0; i < count && tid > 0; i++)
            set_in_thread(watchpoints, tid, program_fd,
                          watchpoints->words.items[first + i].address);
    }
    if (folder)
        closedir(folder);
}

void watchpoints_restore_words(const struct watchpoints *watchpoints, struct grown_list *suspects)
{
    ARRAY_EACH(suspect, suspects) {
        const struct watched_word *latest = NULL;
        bool was_watched = false;

        ARRAY_EACH(word, &watchpoints->words) {
            was_watched |= word->address == suspect->word.address;
            latest = word->holder == suspect->word.holder ? word : latest;
        }
        if (latest && !was_watched)
            suspect->word = *latest;
    }
}

void watchpoints_release(struct watchpoints *watchpoints)
{
    remove_all(watchpoints);
    free(watchpoints->set.items);
    free(watchpoints->words.items);
    address_set_release(&watchpoints->answered);
    *watchpoints = (struct watchpoints){.err = watchpoints->err};
}
