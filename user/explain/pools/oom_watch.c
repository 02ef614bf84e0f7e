#include "explain/pools/oom_watch.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "explain/capture/stacks.h"
#include "explain/python/interpreter.h"
#include "explain/python/quote.h"

#define UNWINDING_SECONDS 1  /* Handlers and other threads may allocate while an error goes up */
#define DYING_SECONDS     30 /* A process that fails later than this has failed for another reason */

void oom_watch_attach(struct oom_watch *watch, struct tracer *tracer, int slot)
{
    pid_t pid = watch->target->reading.id.pid;
    struct pool_probe probe;

    watch->was_tried = true;
    if (pool_probe_find(&probe, watch->target, HOOK_POOL_OOM))
        return;
    interpreter_find(watch->target, watch->python.memory, &watch->python.runtime);
    watch->is_attached = !tracer_put_process(tracer, slot, pid, &watch->python.runtime) &&
                         !pool_probe_attach(&probe, tracer, pid, &watch->uprobes);
    close(probe.fd);
}

void oom_watch_release(struct oom_watch *watch)
{
    uprobes_detach(&watch->uprobes);
    python_forget(&watch->python);
    sources_release(&watch->sources);
    free(watch->stack);
}

static void settle(struct oom_watch *watch, enum oom_fate fate)
{
    if (!watch->oom.is_pending)
        return;
    watch->oom.fate = fate;
    watch->oom.is_pending = false;
    watch->has_news = true;
}

/* An error that nothing catches ends Python with status 1, and C++ with an abort. */
static enum oom_fate fate_of(int status)
{
    if (WIFEXITED(status))
        return WEXITSTATUS(status) ? FATE_DIED : FATE_SURVIVED;
    return WTERMSIG(status) == SIGABRT ? FATE_DIED : FATE_UNKNOWN;
}

void oom_watch_take_record(struct oom_watch *watch, const struct explain_header *record)
{
    const struct explain_event *event = (const void *)record;

    if (record->kind == EXPLAIN_PYTHON_STACK) {
        watch->stack = watch->stack ?: malloc(sizeof(*watch->stack));
        if (watch->stack)
            *watch->stack = *(const struct explain_python_stack *)record;
    } else if (record->kind == EXPLAIN_EXIT) {
        settle(watch, fate_of((int)event->flags));
    } else {
        watch->oom = (struct gpu_oom){
            .count = watch->oom.count + 1,
            .pid = watch->target->reading.id.pid,
            .wall_seconds = clock_wall_seconds(),
            .device_index = (int)event->oom.device,
            .asked_bytes = (double)event->oom.asked_bytes,
            .allocated_bytes = (double)event->oom.allocated_bytes,
            .reserved_bytes = (double)event->oom.reserved_bytes,
            .is_pending = true,
        };
        watch->oom_boot_seconds = clock_boot_seconds();
        watch->is_borrowed = event->flags;
        watch->knows_allocations = false;
        watch->has_news = true;
    }
}

void oom_watch_note_progress(struct oom_watch *watch, uint64_t allocations)
{
    double seconds = watch->oom.is_pending ? clock_boot_seconds() - watch->oom_boot_seconds : 0;

    if (seconds < UNWINDING_SECONDS)
        return;
    if (seconds > DYING_SECONDS || (watch->knows_allocations && allocations != watch->allocations))
        settle(watch, FATE_SURVIVED);
    watch->knows_allocations = true;
    watch->allocations = allocations;
}

/* The process may be on its way out, so this cannot wait. */
static void find_line(struct oom_watch *watch)
{
    struct gpu_oom *oom = &watch->oom;
    const struct explain_trace trace = {.python = watch->stack->header.trace.python};
    struct stacks *stacks = stacks_new(watch->target);

    target_read_rights(watch->target);
    python_forget(&watch->python);
    if (stacks)
        stacks_add_python(stacks, &watch->python, watch->stack);
    if (stacks && stacks_innermost_python(stacks, &trace) &&
        (!watch->is_borrowed || stacks_awaits_autograd(stacks, &trace))) {
        const struct frame *where = stacks_headline(stacks, &trace);
        char *source = quote_line(&watch->sources, watch->target, &watch->python, where);

        text_copy(oom->file, sizeof(oom->file), where->file ?: "");
        text_copy(oom->function, sizeof(oom->function), where->function ?: "");
        text_copy(oom->source, sizeof(oom->source), source ?: "");
        oom->line = where->line;
        free(source);
    }
    stacks_free(stacks);
    free(watch->stack);
    watch->stack = NULL;
}

bool oom_watch_take_news(struct oom_watch *watch, struct gpu_oom *out)
{
    if (!watch->has_news)
        return false;
    if (watch->stack && watch->oom.count)
        find_line(watch);
    *out = watch->oom;
    watch->oom.count = 0;
    watch->has_news = false;
    return true;
}
