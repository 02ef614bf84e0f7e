#include "device/pool_client.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/child.h"
#include "base/clock.h"
#include "base/errand.h"
#include "base/hash_table.h"
#include "base/log.h"
#include "base/text.h"

#define DEADLINE_SECONDS  30 /* A search may read a library from a slow file server */
#define IDLE_SECONDS      60 /* The helper outstays its last process, whose end may be news */
#define MAX_SEARCHES      16 /* In a round */
#define MAX_PAUSE_SECONDS 60
#define SUSPECT_SECONDS   5 /* A process that broke the helper is left alone for this long */
#define SUSPECT_FACTOR    8 /* And for this much longer each time */
#define MAX_STRIKES       3
#define PARDON_SECONDS                                                                             \
    3600 /* It may have been innocent: any process can break it between requests */
#define PAUSE_SHARE        0.125 /* Of its age: a job starts CUDA soon, if at all */
#define FORKED_PAUSE_SHARE 1.0   /* Most of these are workers that never will */

struct entry {
    UT_hash_handle hh;
    struct process_id id;
    pid_t tid;
    bool forked, uses_gpu;
    bool wanted;
    bool is_asked;
    unsigned int strikes;
    uint64_t request_number;
    double since_seconds; /* When it was first searched; NAN before */
    double search_seconds, answered_seconds, pardon_seconds;
    struct pool_reading reading;
};

struct pool_client {
    bool probes;
    struct child helper;
    struct errands errands;
    struct entry *entries; /* By ID */
    uint64_t requests;
    size_t unanswered;
    double heard_seconds; /* When the helper last answered, or began to owe an answer */
    size_t received;
    struct pool_answer answer;
};

struct pool_client *pool_client_new(bool probes)
{
    struct pool_client *client = calloc(1, sizeof(*client));

    if (client)
        *client = (struct pool_client){.probes = probes, .helper.socket = -1};
    return client;
}

void pool_client_free(struct pool_client *client)
{
    if (!client)
        return;
    child_end(&client->helper);
    errands_clear(&client->errands);
    HASH_FREE_ALL(client->entries, free);
    free(client);
}

static struct entry *find(const struct pool_client *client, const struct process_id *id)
{
    struct entry *entry;

    HASH_FIND(hh, client->entries, &id->pid, sizeof(id->pid), entry);
    return entry;
}

static bool send_request(struct pool_client *client, const struct entry *entry,
                         enum pool_question question, int fd)
{
    struct pool_request request = {question, entry->uses_gpu, entry->id};

    return client->helper.socket >= 0 &&
           child_send(client->helper.socket, &request, sizeof(request), fd);
}

static void drop(struct pool_client *client, struct entry *entry)
{
    if (entry->request_number)
        send_request(client, entry, POOL_FORGET, -1);
    HASH_DEL(client->entries, entry); // NOLINT(clang-analyzer-unix.Malloc)
    free(entry);
}

const struct pool_reading *pool_client_get(struct pool_client *client,
                                           const struct process_reading *process, bool uses_gpu)
{
    struct entry *entry = find(client, &process->id);

    if (entry && !same_process(&entry->id, &process->id)) {
        drop(client, entry);
        entry = NULL;
    }
    if (!entry) {
        /* Half the places are kept for those that are known to use a GPU. */
        if (HASH_COUNT(client->entries) >= POOL_MAX_FOLLOWED / (uses_gpu ? 1 : 2) ||
            !(entry = malloc(sizeof(*entry))))
            return NULL;
        *entry = (struct entry){.id = process->id, .since_seconds = NAN};
        HASH_ADD(hh, client->entries, id.pid, sizeof(pid_t), entry);
    }
    if (uses_gpu && !entry->uses_gpu && entry->reading.state != POOL_NO_ANSWER) {
        entry->since_seconds = NAN;
        entry->search_seconds = 0;
    }
    entry->tid = process->tid;
    entry->forked = process->forked;
    entry->uses_gpu = uses_gpu;
    entry->wanted = true;
    return &entry->reading;
}

static void ask(struct pool_client *client, struct entry *entry, enum pool_question question,
                int fd, double now)
{
    if (!send_request(client, entry, question, fd))
        return;
    entry->is_asked = true;
    entry->request_number = ++client->requests;
    if (client->unanswered++ == 0)
        client->heard_seconds = now;
}

/* It waits for as long as the process is in exec, which a dead file server can make for ever. */
struct opening {
    struct errand errand;
    int fd;
};

static void open_now(struct errand *errand)
{
    char path[32];
    int fd =
        open(text_format(path, sizeof(path), "/proc/%d/mem", errand->pid), O_RDONLY | O_CLOEXEC);

    ((struct opening *)errand)->fd = fd < 0 ? -errno : fd;
}

static void close_late(struct errand *errand)
{
    if (((struct opening *)errand)->fd >= 0)
        close(((struct opening *)errand)->fd);
}

/* Returns the descriptor, or a negative errno. */
static int open_memory(struct pool_client *client, pid_t tid)
{
    struct opening *opening = malloc(sizeof(*opening));

    if (!opening)
        return -EAGAIN;
    *opening = (struct opening){{.run = open_now, .release = close_late, .pid = tid}, -1};
    if (errands_run(&client->errands, &opening->errand))
        return -EAGAIN;

    int fd = opening->fd;

    free(opening);
    return fd;
}

/* The memory is opened here, since Yama lets only a process's ancestors do that. */
static void search(struct pool_client *client, struct entry *entry, double now)
{
    const char *const args[] = {"pool-helper", client->probes ? "--probes" : NULL, NULL};
    double share = entry->forked && !entry->uses_gpu ? FORKED_PAUSE_SHARE : PAUSE_SHARE;
    int fd = open_memory(client, entry->tid);

    entry->since_seconds = fmin(entry->since_seconds, now);
    entry->search_seconds = now + fmin(share * (now - entry->since_seconds), MAX_PAUSE_SECONDS);
    if (fd == -EAGAIN)
        return;
    if (fd < 0) {
        entry->reading.state = fd == -EACCES || fd == -EPERM ? POOL_FORBIDDEN : POOL_ABSENT;
        return;
    }
    if (client->helper.pid || child_start(&client->helper, args) == 0)
        ask(client, entry, POOL_SEARCH, fd, now);
    else
        entry->reading.state = POOL_NO_ANSWER;
    close(fd);
}

void pool_client_ask(struct pool_client *client, double now_seconds)
{
    bool is_behind = client->unanswered > 0;
    int searches = 0;

    for (struct entry *entry = client->entries, *next; entry; entry = next) {
        next = entry->hh.next;
        if (!entry->wanted)
            drop(client, entry);
        else if (entry->reading.state == POOL_READ && !entry->is_asked)
            ask(client, entry, POOL_TOTALS, -1, now_seconds);
    }
    if (!child_has_gone(&client->helper) && client->helper.socket < 0)
        return;
    for (struct entry *entry = client->entries; entry; entry = entry->hh.next)
        if (entry->reading.state != POOL_READ && now_seconds >= entry->search_seconds &&
            !is_behind && searches++ < MAX_SEARCHES)
            search(client, entry, now_seconds);
}

/* The helper answers in order, so it was busy with the oldest request. The rest are asked anew. */
static void give_up(struct pool_client *client, double now, const char *what)
{
    struct entry *suspect = NULL;

    for (struct entry *entry = client->entries; entry; entry = entry->hh.next)
        if (entry->is_asked && (!suspect || entry->request_number < suspect->request_number))
            suspect = entry;
    for (struct entry *entry = client->entries; entry; entry = entry->hh.next) {
        if (entry->reading.state == POOL_READ || entry == suspect)
            entry->reading.state = POOL_NO_ANSWER;
        entry->is_asked = false;
    }
    if (suspect) {
        log_warning("the GPU pool of pid %d is unknown: the helper that reads it %s",
                    suspect->id.pid, what);
        suspect->strikes =
            now < suspect->pardon_seconds ? MIN(suspect->strikes + 1, MAX_STRIKES) : 0;
        suspect->search_seconds = now + SUSPECT_SECONDS * pow(SUSPECT_FACTOR, suspect->strikes);
        suspect->pardon_seconds = suspect->search_seconds + PARDON_SECONDS;
    }
    child_dismiss(&client->helper);
    client->unanswered = client->received = 0;
}

static void take_answer(struct pool_client *client, double now,
                        const struct event_listener *listener)
{
    struct pool_answer *answer = &client->answer;
    struct entry *entry = find(client, &answer->id);

    if (answer->is_oom) {
        gpu_oom_make_sound(&answer->oom);
        listener->on_gpu_oom(listener->context, &answer->id, &answer->oom);
        return;
    }
    client->unanswered -= client->unanswered > 0;
    client->heard_seconds = now;
    if (!entry || !same_process(&entry->id, &answer->id))
        return;
    pool_reading_make_sound(&answer->reading);
    entry->reading = answer->reading;
    entry->is_asked = false;
    entry->answered_seconds = now;
}

/* Returns false if the helper has gone. */
static bool receive(struct pool_client *client, double now, const struct event_listener *listener)
{
    for (int i = 0; i < 4 * POOL_MAX_FOLLOWED; i++) {
        ssize_t got = recv(client->helper.socket, (char *)&client->answer + client->received,
                           sizeof(client->answer) - client->received, MSG_DONTWAIT);

        if (got <= 0)
            return got < 0 && errno == EAGAIN;
        client->received = (client->received + (size_t)got) % sizeof(client->answer);
        if (!client->received)
            take_answer(client, now, listener);
    }
    return true;
}

void pool_client_receive(struct pool_client *client, double now_seconds, double wait_seconds,
                         const struct event_listener *listener)
{
    if (wait_seconds > 0 && client->probes)
        ask(client, &(struct entry){0}, POOL_ERRORS, -1, now_seconds);
    while (client->helper.socket >= 0) {
        double left_seconds = now_seconds + wait_seconds - clock_boot_seconds();

        if (!receive(client, now_seconds, listener))
            give_up(client, now_seconds, "crashed");
        if (!client->probes || !client->unanswered || left_seconds <= 0)
            return;
        poll(&(struct pollfd){client->helper.socket, POLLIN, 0}, 1, (int)(1000 * left_seconds) + 1);
    }
}

void pool_client_collect(struct pool_client *client, double now_seconds, double max_age_seconds,
                         const struct event_listener *listener)
{
    if (client->helper.socket >= 0 && !receive(client, now_seconds, listener))
        give_up(client, now_seconds, "crashed");
    else if (client->unanswered && now_seconds - client->heard_seconds > DEADLINE_SECONDS)
        give_up(client, now_seconds, "hangs");
    else if (!client->entries && now_seconds - client->heard_seconds > IDLE_SECONDS)
        child_dismiss(&client->helper);
    for (struct entry *entry = client->entries; entry; entry = entry->hh.next) {
        entry->wanted = false;
        if (now_seconds - entry->answered_seconds > max_age_seconds)
            for (size_t i = 0; i < entry->reading.count; i++)
                entry->reading.devices[i].totals = POOL_TOTALS_UNKNOWN;
    }
}
