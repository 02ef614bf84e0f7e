#include "model/explanation.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "model/code_path.h"

#define MAX_SENTENCES 32
#define MAX_DEVICES   64

const char *const evidence_names[] = {"allocated", "first_touched", "holder"};
const char *const holding_names[] = {"items", "views",  "frames", "value",
                                     "graph", "cycles", "weights"};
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
                          copy_of(frame->module), frame->cell};
}

bool frame_same_line(const struct frame *a, const struct frame *b)
{
    return a->line == b->line && strcmp(a->file ?: "", b->file ?: "") == 0 &&
           (a->line || strcmp(a->function ?: "", b->function ?: "") == 0);
}

char *frame_describe(char *out, size_t size, const struct frame *frame, bool whole_path)
{
    const char *path = frame->file ?: frame->module;

    if (!path && !frame->function)
        return text_copy(out, size, "a stack that could not be read");
    if (frame->cell)
        text_format(out, size, "In[%d]", frame->cell);
    else
        text_copy(out, size, !path ? "?" : whole_path ? path : path_short_name(path));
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
    stack_release(&site->native);
    frame_release(&site->where);
    free(site->source);
    free(site->role);
}

struct holder holder_unknown(void)
{
    return (struct holder){.items = NAN,
                           .items_per_second = NAN,
                           .max_items = NAN,
                           .bytes_per_item = NAN,
                           .bytes = NAN,
                           .bytes_per_second = NAN,
                           .graph_nodes = NAN,
                           .graph_bytes = NAN,
                           .weight_bytes = NAN,
                           .viewed_bytes = NAN};
}

struct device_bytes *holder_memory_on(struct holder *holder, const char *device)
{
    struct device_bytes fresh = {0};

    ARRAY_EACH(memory, &holder->memory)
        if (strcmp(memory->device, device) == 0)
            return memory;
    text_copy(fresh.device, sizeof(fresh.device), device);
    return ARRAY_ADD(&holder->memory, MAX_DEVICES, fresh);
}

double holder_host_rate(const struct holder *holder)
{
    ARRAY_EACH(memory, &holder->memory)
        if (strcmp(memory->device, "cpu") == 0 && memory->bytes_per_second > 0)
            return memory->bytes_per_second;
    return 0;
}

double holder_data_bytes(const struct holder *holder)
{
    double bytes = 0;

    ARRAY_EACH(memory, &holder->memory)
        bytes += memory->data_bytes;
    return bytes;
}

char *holder_describe(char *out, size_t size, const struct holder *holder)
{
    if (holder->name)
        text_format(out, size, "`%s`", holder->name);
    else
        text_format(out, size, "a %s with no name", holder->type ?: "?");
    if (holder->class_name)
        return text_append(out, size, " in %s", holder->class_name);
    return holder->function ? text_append(out, size, " in %s()", holder->function) : out;
}

void holder_release(struct holder *holder)
{
    free(holder->name);
    free(holder->function);
    free(holder->file);
    free(holder->type);
    free(holder->item_type);
    free(holder->other_pids.items);
    free(holder->role);
    free(holder->class_name);
    free(holder->unsized_type);
    free(holder->memory.items);
    frame_release(&holder->kept_at.where);
    free(holder->kept_at.source);
    frame_release(&holder->kept_in_library.where);
    free(holder->kept_in_library.source);
}

void explanation_free(struct explanation *explanation)
{
    if (!explanation)
        return;
    ARRAY_EACH(site, &explanation->sites)
        site_release(site);
    ARRAY_EACH(holder, &explanation->holders)
        holder_release(holder);
    ARRAY_EACH(holder, &explanation->largest)
        holder_release(holder);
    ARRAY_EACH(type, &explanation->types)
        free(type->name);
    free(explanation->sites.items);
    free(explanation->pools.items);
    free(explanation->holders.items);
    free(explanation->largest.items);
    free(explanation->types.items);
    free(explanation->next);
    sentences_release(&explanation->hints);
    sentences_release(&explanation->notes);
    free(explanation->comm);
    free(explanation->script);
    free(explanation->versions.items);
    free(explanation->role);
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
