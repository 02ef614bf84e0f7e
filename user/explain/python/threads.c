#include "explain/python/threads.h"

#include "explain/python/references.h"

#define MAX_THREADS  1024
#define MAX_DEPTH    256
#define MAX_ATTEMPTS 12

struct chain {
    uint64_t frames[MAX_DEPTH]; /* Innermost first */
    size_t depth;
};

/* Returns the outermost frame that has code, or 0. */
static uint64_t read_chain(struct python *python, uint64_t thread, struct chain *chain)
{
    uint64_t outermost = 0;

    memory_forget(python->memory);
    chain->depth = 0;
    for (uint64_t frame = python_thread_frame(python, thread); frame && chain->depth < MAX_DEPTH;
         frame = python_word(python, frame + python->runtime.layout->frame_previous))
        chain->frames[chain->depth++] = frame;
    for (size_t i = chain->depth; i && !outermost; i--)
        outermost = python_frame_code(python, chain->frames[i - 1]) ? chain->frames[i - 1] : 0;
    return outermost;
}

/* A busy thread's inner frames come and go while we read, so two readings must end alike. */
static void read_settled_chain(struct python *python, uint64_t thread, struct chain *chain)
{
    uint64_t previous = 0;

    for (int attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
        uint64_t outermost = read_chain(python, thread, chain);

        if (outermost && outermost == previous)
            return;
        previous = outermost ?: previous;
    }
}

void python_list_frames(struct python *python, struct running_frames *frames)
{
    uint64_t thread = python_word(python, python->runtime.threads);
    struct chain chain;

    frames->count = 0;
    for (int i = 0; i < MAX_THREADS && thread; i++) {
        read_settled_chain(python, thread, &chain);
        for (size_t depth = chain.depth; depth; depth--)
            ARRAY_ADD(frames, MAX_THREADS * MAX_DEPTH, chain.frames[depth - 1]);
        thread = python_word(python, thread + THREAD_NEXT);
    }
}
