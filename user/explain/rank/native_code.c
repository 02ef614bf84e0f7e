#include "explain/rank/native_code.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"

#define MAX_FRAMES     4
#define UNNAMED_WEIGHT 0.1  /* All of a stripped library's functions count as one */
#define MIN_SHARE      0.25 /* Of the site, that libraries must allocate */

static bool is_interpreter(const struct frame *frame)
{
    static const char *const modules[] = {"python*", "libpython*", NULL};

    return text_matches_any(text_base_name(frame->module), modules);
}

/* Code that allocates only for its caller, or that only passes a call on. */
static bool is_plumbing(const struct frame *frame)
{
    static const char *const modules[] = {"libc.*",    "libc-2.*", "libpthread*", "libstdc++*",
                                          "libgcc_s*", "ld-*",     "*malloc*",    "libffi*",
                                          "_ctypes.*", NULL};
    static const char *const functions[] = {"std::*",     "__gnu_cxx::*", "operator new*",
                                            "*[aA]lloc*", "pybind11::*",  "nanobind::*",
                                            NULL};

    return is_interpreter(frame) || text_matches_any(text_base_name(frame->module), modules) ||
           text_matches_any(frame->function ?: "", functions);
}

/* The index of the next frame that tells something, or the stack's depth. */
static size_t next_telling(const struct stack *stack, size_t at)
{
    while (at < stack->depth && stack->frames[at].module && is_plumbing(&stack->frames[at]))
        at++;
    return at < stack->depth && stack->frames[at].module ? at : stack->depth;
}

static bool is_same_function(const struct frame *a, const struct frame *b)
{
    return strcmp(a->module, b->module) == 0 && strcmp(a->function ?: "", b->function ?: "") == 0;
}

/* A stripped library gives a run of frames with no names, of which one is kept. */
static struct stack telling_frames(const struct stack *stack, double bytes_per_second)
{
    struct stack out = {bytes_per_second, calloc(MAX_FRAMES, sizeof(struct frame)), 0};

    for (size_t at = next_telling(stack, 0);
         at < stack->depth && out.frames && out.depth < MAX_FRAMES;
         at = next_telling(stack, at + 1)) {
        const struct frame *frame = &stack->frames[at];
        struct frame *last = out.depth ? &out.frames[out.depth - 1] : NULL;

        if (last && strcmp(last->module, frame->module) == 0 &&
            (!frame->function || is_same_function(last, frame)))
            continue;
        out.frames[out.depth++] = frame_copy(frame);
    }
    return out;
}

/* Its innermost frame that tells something, with a name if any has one; or NULL. */
static const struct frame *key_frame(const struct stack *stack)
{
    size_t first = next_telling(stack, 0);

    /* A library only asked for that, and a Python object can be kept by anything. */
    for (size_t at = 0; at < first && stack->frames[at].module; at++)
        if (is_interpreter(&stack->frames[at]))
            return NULL;
    for (size_t at = first; at < stack->depth; at = next_telling(stack, at + 1))
        if (stack->frames[at].function)
            return &stack->frames[at];
    return first < stack->depth ? &stack->frames[first] : NULL;
}

void native_code_find(struct site *site)
{
    const struct frame **keys = calloc(site->stacks.count + 1, sizeof(const struct frame *));
    const struct stack *stacks = site->stacks.items, *best = NULL;
    double most = 0, best_rate = 0, in_libraries = 0;

    for (size_t i = 0; keys && i < site->stacks.count; i++) {
        keys[i] = key_frame(&stacks[i]);
        in_libraries += keys[i] ? stacks[i].bytes_per_second : 0;
    }
    for (size_t i = 0; keys && i < site->stacks.count; i++) {
        double rate = 0;

        for (size_t j = i; keys[i] && j < site->stacks.count; j++)
            if (keys[j] && is_same_function(keys[i], keys[j]))
                rate += stacks[j].bytes_per_second;

        double weight = keys[i] && keys[i]->function ? rate : UNNAMED_WEIGHT * rate;

        if (weight > most) {
            most = weight;
            best_rate = rate;
            best = &stacks[i];
        }
    }
    if (best && in_libraries >= MIN_SHARE * site->bytes_per_second)
        site->native = telling_frames(best, best_rate);
    free(keys);
}
