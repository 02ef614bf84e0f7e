#include "explain/rank/hints.h"

#include <string.h>

#include "base/text.h"
#include "base/units.h"

#define MIN_NEW_PROCESSES 2
#define MIN_HINTED_RATE   (16.0 * KIB)

static bool mentions(const struct stack *stack, const char *const *words)
{
    for (size_t i = 0; i < stack->depth; i++)
        for (const char *const *word = words; *word; word++)
            if ((stack->frames[i].function && strstr(stack->frames[i].function, *word)) ||
                (stack->frames[i].file && strstr(stack->frames[i].file, *word)))
                return true;
    return false;
}

/* The share of what stays whose stacks have one of the words in a function's or a file's name. */
static double share_through(const struct explanation *explanation, const char *const *words)
{
    double share = 0;

    ARRAY_EACH(site, &explanation->sites) {
        ARRAY_EACH(stack, &site->stacks)
            if (mentions(stack, words))
                share += site->share * stack->bytes_per_second / site->bytes_per_second;
    }
    return share;
}

static double share_in(const struct explanation *explanation, enum site_memory memory)
{
    double share = 0;

    ARRAY_EACH(site, &explanation->sites)
        share += site->memory == memory ? site->share : 0;
    return share;
}

static void hint_at_pytorch(struct explanation *explanation)
{
    static const char *const compiling[] = {"torch::jit::",      "/torch/jit/", "/torch/_dynamo/",
                                            "/torch/_inductor/", "/torch/fx/",  NULL};
    /* These allocate only for a node of a graph, so never under no_grad(). */
    static const char *const graph[] = {
        "torch::autograd::SavedVariable", "collect_next_edges", "torch::autograd::Node::",
        "MakeNextFunctionList",           "add_input_metadata", NULL};

    if (share_through(explanation, compiling) > 0.3)
        sentences_add(
            &explanation->hints,
            "Something is compiled again and again, and PyTorch keeps each result. Trace, "
            "script or compile the model once, outside the loop.");
    else if (share_through(explanation, graph) > 0)
        sentences_add(&explanation->hints,
                      "An autograd graph is being kept. Look for a tensor with a grad_fn that "
                      "outlives its step, as in `total += loss`: keep loss.item() or "
                      "loss.detach(), or evaluate under torch.no_grad().");
}

static void hint_at_heap(struct explanation *explanation, const struct hint_evidence *evidence)
{
    const struct frame *at = evidence->overruled_at;

    if (!at || !(explanation->explained_share < 0.25) ||
        evidence->overruled_bytes_per_second <
            MAX(explanation->growth_bytes_per_second / 2, MIN_HINTED_RATE))
        return;
    if (explanation->sites.count)
        sentences_add(&explanation->hints,
                      "This looks like fragmentation: the heap grows by %s, far more than stays "
                      "allocated, because small blocks that stay split the holes that large ones "
                      "leave. Write results into one preallocated buffer, or try "
                      "MALLOC_MMAP_THRESHOLD_=65536 or jemalloc.",
                      format_rate(evidence->overruled_bytes_per_second).text);
    else if (at->file)
        sentences_add(&explanation->hints,
                      "Pages of malloc's memory are being touched for the first time at %s:%d. A "
                      "buffer that was allocated earlier may be filling, or the allocations that "
                      "stay may be too rare for this --duration.",
                      text_base_name(at->file), at->line);
}

void hints_add(struct explanation *explanation, const struct hint_evidence *evidence)
{
    hint_at_pytorch(explanation);
    if (share_in(explanation, SITE_COPY_ON_WRITE) > 0.5)
        sentences_add(&explanation->hints,
                      "Forked workers are copying pages that they shared. Reading a Python list or "
                      "dict writes to its items' reference counts: keep such data in a NumPy array "
                      "or a tensor.");
    if (share_in(explanation, SITE_SHARED) > 0.5)
        sentences_add(&explanation->hints,
                      "Shared memory stays mapped. A slice of a batch from a DataLoader worker "
                      "keeps the whole batch: keep a clone() of it.");
    hint_at_heap(explanation, evidence);
    if (evidence->new_processes >= MIN_NEW_PROCESSES)
        sentences_add(&explanation->hints,
                      "The job has %zu more processes than at the start. Workers pile up while "
                      "their DataLoader or pool is still referred to.",
                      evidence->new_processes);
}
