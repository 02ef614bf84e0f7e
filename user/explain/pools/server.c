#include "explain/pools/server.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

#include "base/child.h"
#include "base/clock.h"
#include "base/file.h"
#include "device/pool_messages.h"
#include "explain/pools/oom_watch.h"
#include "explain/target/parser.h"
#include "explain/target/pool.h"
#include "host/proc.h"

#define CACHE_BYTES (64 * KIB)
#define SLOTS       (2 * POOL_MAX_FOLLOWED) /* Some outstay the request to forget them */

/* A job that fails in a tight loop gets no more of our time than this allows. */
#define REPORT_PAUSE_SECONDS 0.2

struct followed {
    struct process_id id; /* As the monitor knows it */
    struct target target;
    struct pool pool;
    struct oom_watch watch;
    bool is_forgotten;
};

struct server {
    int socket;
    bool probes;
    struct tracer *tracer;
    struct parsers parsers; /* None outlives the request that needed it */
    struct followed *slots[SLOTS];
    int slot_count; /* The rest are empty */
    double quiet_until_seconds;
};

#define FOR_EACH_SLOT(slot, server)                                                                \
    for (int(slot) = 0; (slot) < (server)->slot_count; (slot)++)                                   \
        if ((server)->slots[slot])

static int find(const struct server *server, const struct process_id *id)
{
    FOR_EACH_SLOT(slot, server)
        if (same_process(&server->slots[slot]->id, id))
            return slot;
    return -ESRCH;
}

static void drop(struct server *server, int slot)
{
    struct followed *followed = server->slots[slot];
    bool has_successor = false; /* By exec, or by a reused ID */

    server->slots[slot] = NULL;
    FOR_EACH_SLOT(other, server)
        has_successor |= server->slots[other]->id.pid == followed->id.pid &&
                         server->slots[other]->watch.is_attached;
    if (server->tracer && !has_successor)
        tracer_remove_process(server->tracer, followed->id.pid);
    oom_watch_release(&followed->watch);
    memory_free(followed->watch.python.memory);
    target_close(&followed->target);
    free(followed);
    while (server->slot_count && !server->slots[server->slot_count - 1])
        server->slot_count--;
}

/* Takes over `memory_fd`. Returns the slot, or a negative errno. */
static int follow(struct server *server, const struct process_id *id, int memory_fd)
{
    struct process_reading reading;
    int slot = 0;

    while (slot < SLOTS && server->slots[slot])
        slot++;

    bool is_there =
        !proc_read_process(id->pid, &reading) && reading.id.start_ticks == id->start_ticks;
    struct followed *followed = is_there && slot < SLOTS ? calloc(1, sizeof(*followed)) : NULL;

    if (!followed) {
        close(memory_fd);
        return -ESRCH;
    }
    server->slots[slot] = followed;
    server->slot_count = MAX(server->slot_count, slot + 1);
    followed->id = *id;
    followed->watch.target = &followed->target;

    int err = target_open(&followed->target, &reading, memory_fd, &server->parsers);

    followed->watch.python.memory = memory_new(memory_fd, &followed->target.regions, CACHE_BYTES);
    if (!err && followed->watch.python.memory)
        return slot;
    drop(server, slot);
    return err ?: -ENOMEM;
}

static void take_record(void *context, const struct explain_header *record)
{
    struct followed *followed = ((struct server *)context)->slots[record->slot % SLOTS];

    if (followed)
        oom_watch_take_record(&followed->watch, record);
}

/* As soon as the library is there, since a job can fail at its first allocation. */
static void attach(struct server *server, int slot)
{
    struct followed *followed = server->slots[slot];

    if (server->probes && !server->tracer)
        server->probes = !tracer_open(
            &server->tracer, &(struct tracer_options){TRACER_GPU_OOMS, false, take_record, server});
    if (server->tracer && !followed->watch.was_tried)
        oom_watch_attach(&followed->watch, server->tracer, slot);
}

static struct pool_reading search(struct server *server, const struct pool_request *request,
                                  int memory_fd)
{
    int slot = find(server, &request->id);

    if (slot < 0) {
        slot = follow(server, &request->id, memory_fd);
    } else {
        close(memory_fd);
        target_read_regions(&server->slots[slot]->target, &server->slots[slot]->target.regions);
    }
    if (slot < 0)
        return (struct pool_reading){.state = slot == -EACCES || slot == -EPERM ? POOL_FORBIDDEN
                                                                                : POOL_ABSENT};

    struct followed *followed = server->slots[slot];

    followed->is_forgotten = false;
    pool_search(&followed->pool, &followed->target, followed->watch.python.memory,
                request->uses_gpu);
    if (followed->pool.reading.state != POOL_ABSENT && followed->pool.is_own)
        attach(server, slot);
    followed->pool.reading.sees_ooms = followed->watch.is_attached;

    struct pool_reading reading = followed->pool.reading;

    /* A pool also seems absent in a process that is dying, whose fate may still be news. */
    if (reading.state == POOL_ABSENT && followed->watch.is_attached)
        followed->is_forgotten = true;
    else if (reading.state == POOL_ABSENT)
        drop(server, slot);
    return reading;
}

/* Reports errors and their fates, and drops the forgotten. Returns whether a fate is pending. */
static bool report(struct server *server)
{
    bool is_pending = false;

    if (server->tracer)
        tracer_drain(server->tracer);
    FOR_EACH_SLOT(slot, server) {
        struct followed *followed = server->slots[slot];
        struct pool_answer answer;

        if (followed->watch.oom.is_pending && followed->pool.reading.state == POOL_READ)
            pool_read(&followed->pool, followed->watch.python.memory);
        oom_watch_note_progress(&followed->watch, followed->pool.allocations);
        if (oom_watch_take_news(&followed->watch, &answer.oom)) {
            answer.id = followed->id;
            answer.is_oom = true;
            file_write_all(server->socket, &answer, sizeof(answer));
            if (answer.oom.is_pending)
                server->quiet_until_seconds = clock_boot_seconds() + REPORT_PAUSE_SECONDS;
        }
        is_pending |= followed->watch.oom.is_pending;
        if (followed->is_forgotten && !followed->watch.oom.is_pending)
            drop(server, slot);
    }
    return is_pending;
}

/* Returns false once the monitor has gone. */
static bool answer_request(struct server *server)
{
    struct pool_request request;
    int fd;

    if (!child_receive(server->socket, &request, sizeof(request), &fd))
        return false;

    struct pool_answer answer = {.id = request.id};
    int slot = find(server, &request.id);
    struct followed *followed = slot < 0 ? NULL : server->slots[slot];

    if (request.question == POOL_FORGET) {
        if (followed)
            followed->is_forgotten = true;
        return true;
    }
    if (request.question == POOL_ERRORS) {
        report(server);
    } else if (request.question == POOL_SEARCH) {
        answer.reading = search(server, &request, fd);
        parsers_stop(&server->parsers);
    } else if (followed && followed->pool.reading.state == POOL_READ) {
        pool_read(&followed->pool, followed->watch.python.memory);
        answer.reading = followed->pool.reading;
    }
    return !file_write_all(server->socket, &answer, sizeof(answer));
}

void pools_serve(int socket, bool probes)
{
    struct server server = {.socket = socket, .probes = probes};

    for (bool is_pending = false;; is_pending = report(&server)) {
        bool listens = server.tracer && clock_boot_seconds() >= server.quiet_until_seconds;
        struct pollfd waits[] = {{socket, POLLIN, 0},
                                 {listens ? tracer_wakeup_fd(server.tracer) : -1, POLLIN, 0}};

        poll(waits, ARRAY_SIZE(waits),
             is_pending || (server.tracer && !listens) ? (int)(1000 * REPORT_PAUSE_SECONDS) : -1);
        if (waits[0].revents && !answer_request(&server))
            break;
    }
    FOR_EACH_SLOT(slot, &server)
        drop(&server, slot);
    tracer_close(server.tracer);
}
