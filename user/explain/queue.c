#include "explain/queue.h"

#include <errno.h>
#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/worker.h"

#define MAX_ANSWER_BYTES (8 * MIB)
#define POLL_MS          50
#define FINISH_SECONDS   10

struct run {
    struct run *next;
    struct queue *queue;
    struct explain_options options;
    enum run_origin origin;
    double began_boot_seconds; /* 0 while it waits */
    bool was_displaced, stops_early, is_released, is_over;
    char *answer;
    char problem[PROBLEM_SIZE];
};

struct queue {
    pthread_mutex_t lock; /* Over the list, and all in a run that changes */
    struct worker *worker;
    struct run *runs; /* Those that are not over, oldest first */
};

static void free_run(struct run *run)
{
    free(run->answer);
    free(run);
}

static struct run *first_urgent(const struct queue *queue)
{
    struct run *run;

    LL_SEARCH_SCALAR(queue->runs, run, origin, RUN_URGENT);
    return run;
}

/* Returns false if the run is to be dropped or displaced. */
static bool heed_wishes(struct run *run, struct launcher *launcher)
{
    pthread_mutex_lock(&run->queue->lock);

    bool gives_way = run->origin != RUN_URGENT && !run->was_displaced && !run->stops_early &&
                     first_urgent(run->queue);
    bool goes_on = !run->is_released && !gives_way;

    run->was_displaced |= gives_way;
    if (run->stops_early)
        launcher_stop_early(launcher);
    pthread_mutex_unlock(&run->queue->lock);
    return goes_on;
}

/* Returns whether it came to its end. */
static bool carry_out(struct run *run)
{
    struct launcher launcher = {run->options, .max_answer_bytes = MAX_ANSWER_BYTES};
    bool goes_on = true;

    launcher_start(&launcher);
    while (launcher_wait(&launcher, POLL_MS) && (goes_on = heed_wishes(run, &launcher)))
        continue;

    json_t *json = goes_on ? launcher_answer(&launcher) : NULL;

    run->answer = json ? strdup(launcher.text) : NULL;
    text_copy(run->problem, PROBLEM_SIZE, json ? "out of memory" : launcher.problem);
    json_decref(json);
    launcher_end(&launcher);
    return goes_on;
}

static void take_turns(void *context, void *item)
{
    struct queue *queue = context;

    (void)item;
    pthread_mutex_lock(&queue->lock);
    for (struct run *run; (run = first_urgent(queue) ?: queue->runs);) {
        run->began_boot_seconds = clock_boot_seconds();
        pthread_mutex_unlock(&queue->lock);

        bool is_over = carry_out(run);

        pthread_mutex_lock(&queue->lock);
        run->began_boot_seconds = 0;
        run->is_over = is_over;
        if (is_over || run->is_released)
            LL_DELETE(queue->runs, run);
        if (run->is_released)
            free_run(run);
    }
    pthread_mutex_unlock(&queue->lock);
}

struct queue *queue_new(void)
{
    struct queue *queue = calloc(1, sizeof(*queue));

    if (!queue)
        return NULL;
    pthread_mutex_init(&queue->lock, NULL);
    queue->worker = worker_new("explainer", 1, take_turns, queue);
    if (queue->worker)
        return queue;
    free(queue);
    return NULL;
}

void queue_free(struct queue *queue)
{
    if (queue && worker_finish(queue->worker, FINISH_SECONDS))
        free(queue);
}

static int check_room(const struct queue *queue, const struct run *new, double *wait_seconds)
{
    size_t all = 0, same_user = 0;

    for (const struct run *run = queue->runs; run; run = run->next) {
        double done_seconds =
            run->began_boot_seconds > 0 ? clock_boot_seconds() - run->began_boot_seconds : 0;

        if (run->is_released)
            continue;
        all++;
        same_user +=
            run->origin == RUN_ASKED_FOR && run->options.viewer.uid == new->options.viewer.uid;
        *wait_seconds += fmax(run->options.seconds - done_seconds, 0);
    }
    if (new->origin != RUN_ASKED_FOR)
        return 0;
    return same_user >= QUEUE_RUNS_PER_USER ? -EDQUOT : all >= QUEUE_CAPACITY ? -EBUSY : 0;
}

int queue_add(struct queue *queue, const struct explain_options *options, enum run_origin origin,
              struct run **out, double *wait_seconds)
{
    struct run *run = malloc(sizeof(*run));
    double seconds = 0;

    if (!run)
        return -ENOMEM;
    *run = (struct run){.queue = queue, .options = *options, .origin = origin};
    pthread_mutex_lock(&queue->lock);

    int err = check_room(queue, run, &seconds);

    if (!err)
        LL_APPEND(queue->runs, run);
    pthread_mutex_unlock(&queue->lock);
    if (err) {
        free(run);
        return err;
    }
    /* If this finds no room, another call is waiting, and will take the run. */
    worker_submit(queue->worker, NULL);
    if (wait_seconds)
        *wait_seconds = seconds;
    *out = run;
    return 0;
}

bool run_is_waiting(struct run *run)
{
    pthread_mutex_lock(&run->queue->lock);

    bool is_waiting = !run->is_over && run->began_boot_seconds == 0;

    pthread_mutex_unlock(&run->queue->lock);
    return is_waiting;
}

bool run_is_over(struct run *run)
{
    pthread_mutex_lock(&run->queue->lock);

    bool is_over = run->is_over;

    pthread_mutex_unlock(&run->queue->lock);
    return is_over;
}

const char *run_answer(const struct run *run)
{
    return run->answer;
}

const char *run_problem(const struct run *run)
{
    return run->problem;
}

void run_stop_early(struct run *run)
{
    pthread_mutex_lock(&run->queue->lock);
    run->stops_early = true;
    if (!run->is_over && run->began_boot_seconds == 0) {
        LL_DELETE(run->queue->runs, run);
        run->is_over = true;
        text_copy(run->problem, PROBLEM_SIZE, "it was stopped before its turn came");
    }
    pthread_mutex_unlock(&run->queue->lock);
}

void run_release(struct run *run)
{
    if (!run)
        return;

    struct queue *queue = run->queue;

    run_stop_early(run);
    pthread_mutex_lock(&queue->lock);
    run->is_released = true;
    if (run->is_over)
        free_run(run);
    pthread_mutex_unlock(&queue->lock);
}
