#include "model/explanation.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"

#define MAX_SENTENCES 32

const char *const evidence_names[] = {"allocated", "first_touched"};
const char *const site_memory_names[] = {"malloc", "anonymous", "shared_memory", "copy_on_write",
                                         "device"};
const char *const holder_search_names[] = {"none", "partial", "complete"};

static char *copy_of(const char *text)
{
    return text ? strdup(text) : NULL;
}

struct frame frame_copy(const struct frame *frame)
{
    return (struct frame){copy_of(frame->function), copy_of(frame->file), frame->line,
                          copy_of(frame->module)};
}

char *frame_describe(char *out, size_t size, const struct frame *frame, bool whole_path)
{
    const char *path = frame->file ?: frame->module;

    if (!path && !frame->function)
        return text_copy(out, size, "a stack that could not be read");
    text_copy(out, size, !path ? "?" : whole_path ? path : text_base_name(path));
    if (frame->line)
        text_append(out, size, ":%d", frame->line);
    return frame->function ? text_append(out, size, " in %.120s", frame->function) : out;
}

void frame_release(struct frame *frame)
{
    free(frame->function);
    free(frame->file);
    free(frame->module);
}

void stack_release(struct stack *stack)
{
    for (size_t i = 0; i < stack->depth; i++)
        frame_release(&stack->frames[i]);
    free(stack->frames);
}

void site_release(struct site *site)
{
    ARRAY_EACH(stack, &site->stacks)
        stack_release(stack);
    free(site->stacks.items);
    frame_release(&site->where);
    free(site->source);
}

void holder_release(struct holder *holder)
{
    free(holder->name);
    free(holder->function);
    free(holder->file);
    free(holder->type);
    free(holder->item_type);
}

void explanation_free(struct explanation *explanation)
{
    if (!explanation)
        return;
    ARRAY_EACH(site, &explanation->sites)
        site_release(site);
    ARRAY_EACH(holder, &explanation->holders)
        holder_release(holder);
    ARRAY_EACH(type, &explanation->types)
        free(type->name);
    free(explanation->sites.items);
    free(explanation->holders.items);
    free(explanation->types.items);
    sentences_release(&explanation->hints);
    sentences_release(&explanation->notes);
    free(explanation->comm);
    free(explanation);
}

void sentences_add(struct sentences *sentences, const char *format, ...)
{
    char text[1024];

    TEXT_FORMAT_ARGUMENTS(text, sizeof(text), format);
    ARRAY_EACH(sentence, sentences)
        if (strcmp(*sentence, text) == 0)
            return;

    char *copy = strdup(text);

    if (copy && !ARRAY_ADD(sentences, MAX_SENTENCES, copy))
        free(copy);
}

void sentences_release(struct sentences *sentences)
{
    ARRAY_EACH(sentence, sentences)
        free(*sentence);
    free(sentences->items);
    *sentences = (struct sentences){0};
}
