/*
 * The runs of explain that wait for their turn, and the thread that takes them one at a time: the
 * urgent ones first, and the rest in order. Any thread may call these, and none of them blocks.
 */
#pragma once

#include "explain/launcher.h"

#define QUEUE_RUNS_PER_USER 2
#define QUEUE_CAPACITY      64

enum run_origin {
    RUN_ASKED_FOR, /* By the options' viewer */
    RUN_AUTOMATIC,
    RUN_URGENT, /* Its job may not live long. A run in its way starts again later, but only once */
};

struct queue;
struct run;

struct queue *queue_new(void);

/* After every run has been released. Takes NULL too. */
void queue_free(struct queue *queue);

/*
 * Returns 0, -EDQUOT if that user has enough runs already, -EBUSY if the queue is full, or -ENOMEM.
 * `wait_seconds`, which may be NULL, gets the length of the runs that are ahead.
 */
int queue_add(struct queue *queue, const struct explain_options *options, enum run_origin origin,
              struct run **out, double *wait_seconds);

bool run_is_waiting(struct run *run);
bool run_is_over(struct run *run);

/* Once it is over: the explanation as JSON, or NULL and the reason. They last as long as the run.
 */
const char *run_answer(const struct run *run);
const char *run_problem(const struct run *run);

/* Asks for the answer so far. */
void run_stop_early(struct run *run);

/* Gives it up, whether it is over or not. Takes NULL too. */
void run_release(struct run *run);
