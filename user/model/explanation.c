#include "model/explanation.h"

#include <stdarg.h>
#include <stdio.h>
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
    for (size_t i = 0; i < site->stack_count; i++)
        stack_release(&site->stacks[i]);
    free(site->stacks);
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
    for (size_t i = 0; i < explanation->site_count; i++)
        site_release(&explanation->sites[i]);
    for (size_t i = 0; i < explanation->holder_count; i++)
        holder_release(&explanation->holders[i]);
    for (size_t i = 0; i < explanation->type_count; i++)
        free(explanation->types[i].name);
    free(explanation->sites);
    free(explanation->holders);
    free(explanation->types);
    sentences_release(&explanation->hints);
    sentences_release(&explanation->notes);
    free(explanation->comm);
    free(explanation);
}

void sentences_add(struct sentences *sentences, const char *format, ...)
{
    char text[1024];
    va_list args;

    va_start(args, format);
    vsnprintf(text, sizeof(text), format, args);
    va_end(args);
    for (size_t i = 0; i < sentences->count; i++)
        if (strcmp(sentences->items[i], text) == 0)
            return;
    if (!sentences->items)
        sentences->items = calloc(MAX_SENTENCES, sizeof(*sentences->items));
    if (!sentences->items || sentences->count == MAX_SENTENCES)
        return;
    sentences->items[sentences->count] = strdup(text);
    if (sentences->items[sentences->count])
        sentences->count++;
}

void sentences_release(struct sentences *sentences)
{
    for (size_t i = 0; i < sentences->count; i++)
        free(sentences->items[i]);
    free(sentences->items);
    *sentences = (struct sentences){0};
}
