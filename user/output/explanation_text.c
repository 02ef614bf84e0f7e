#include "output/explanation.h"

#include <math.h>
#include <string.h>

#include "base/text.h"
#include "base/units.h"

#define LABEL_COLUMNS 14
#define COLUMNS       80
#define SHOWN_SITES   3
#define SHOWN_HOLDERS 3
#define SHOWN_TYPES   3
#define SHOWN_CALLERS 2
#define MIN_SHARE     0.02
#define LINE_BYTES    2048

PRINTF_LIKE(3) static void print_entry(FILE *out, const char *label, const char *format, ...)
{
    char text[LINE_BYTES];

    TEXT_FORMAT_ARGUMENTS(text, sizeof(text), format);
    text_print_wrapped(out, label, text, LABEL_COLUMNS, COLUMNS);
}

static const char *or_unknown(const char *text)
{
    return text ? text : "?";
}

static bool same_text(const char *a, const char *b)
{
    return strcmp(or_unknown(a), or_unknown(b)) == 0;
}

static bool same_frame(const struct frame *a, const struct frame *b)
{
    return a->line == b->line && same_text(a->file, b->file) && same_text(a->function, b->function);
}

/* Whether one file's folder is the other's or lies within it, as in one project. */
static bool is_near(const char *a, const char *b)
{
    if (!a || !b)
        return false;

    size_t length = (size_t)MIN(text_base_name(a) - a, text_base_name(b) - b);

    return length ? strncmp(a, b, length) == 0 : *a != '/' && *b != '/';
}

static void print_callers(FILE *out, const struct site *site)
{
    const struct stack *stack = site->stacks.items;
    char text[LINE_BYTES];
    size_t at = 0;

    if (!site->stacks.count)
        return;
    while (at < stack->depth && !same_frame(&stack->frames[at], &site->where))
        at++;
    for (size_t i = at + 1, shown = 0; i < stack->depth && shown < SHOWN_CALLERS; i++) {
        const struct frame *frame = &stack->frames[i];

        if (!is_near(frame->file, site->where.file))
            continue;
        print_entry(out, "", "called from %s", frame_describe(text, sizeof(text), frame, false));
        shown++;
    }
}

static bool same_place(const struct site *a, const struct site *b)
{
    return a->memory == b->memory && a->evidence == b->evidence && same_frame(&a->where, &b->where);
}

/* Workers that share a line are shown once. Returns how many sites that covered. */
static size_t print_site(FILE *out, const struct explanation *explanation, size_t index)
{
    static const char *const memory_words[SITE_MEMORY_COUNT] = {
        "from malloc", "in small objects or raw mappings", "in shared memory", "copied on write",
        "mapped for a GPU"};
    const struct site *site = &explanation->sites.items[index];
    char text[LINE_BYTES], who[64] = "";
    double rate = 0, share = 0;
    size_t count = 0;

    for (size_t i = 0; i < explanation->sites.count; i++) {
        if (!same_place(site, &explanation->sites.items[i]))
            continue;
        if (i < index)
            return 0;
        rate += explanation->sites.items[i].bytes_per_second;
        share += explanation->sites.items[i].share;
        count++;
    }
    if (index && share < MIN_SHARE)
        return 0;
    if (count > 1)
        text_format(who, sizeof(who), ", in %zu processes", count);
    else if (explanation->process_count > 1)
        text_format(who, sizeof(who), ", in pid %d", site->pid);
    fputc('\n', out);
    print_entry(out, site->evidence == EVIDENCE_ALLOCATED ? "allocated at" : "first touched", "%s",
                frame_describe(text, sizeof(text), &site->where, true));
    if (site->source)
        fprintf(out, "%*s| %s\n", LABEL_COLUMNS, "", text_escape(text, sizeof(text), site->source));
    print_callers(out, site);
    print_entry(out, "", "%s (%.0f%%) %s%s", format_rate(rate).text, 100 * share,
                memory_words[site->memory], who);
    return count;
}

static void print_holder(FILE *out, const struct holder *holder, bool with_pid)
{
    char text[LINE_BYTES] = "";

    if (holder->name)
        text_format(text, sizeof(text), "`%s`", holder->name);
    else
        text_format(text, sizeof(text), "a %s with no name", or_unknown(holder->type));
    if (holder->function)
        text_append(text, sizeof(text), " in %s()", holder->function);
    if (holder->file)
        text_append(text, sizeof(text), "%s %s", holder->function ? "," : " in",
                    text_base_name(holder->file));
    if (with_pid)
        text_append(text, sizeof(text), " (pid %d)", holder->pid);
    print_entry(out, "held by", "%s", text);
    text_format(text, sizeof(text), "%s of %s items, %s more a minute", or_unknown(holder->type),
                format_count(holder->items).text, format_count(60 * holder->items_per_second).text);
    if (holder->item_type)
        text_append(text, sizeof(text), "; new: %s", holder->item_type);
    print_entry(out, "", "%s", text);
}

static void print_holders(FILE *out, const struct explanation *explanation)
{
    char text[LINE_BYTES] = "";

    for (size_t i = 0; i < MIN(explanation->holders.count, SHOWN_HOLDERS); i++)
        print_holder(out, &explanation->holders.items[i], explanation->process_count > 1);
    if (explanation->holders.count || explanation->holder_search == HOLDERS_NOT_SOUGHT)
        return;
    print_entry(out, "held by",
                explanation->holder_search == HOLDERS_COMPLETE
                    ? "no Python container: none grew that could hold this memory"
                    : "no Python container that was seen, but the search was partial");
    for (size_t i = 0; i < MIN(explanation->types.count, SHOWN_TYPES); i++)
        text_append(text, sizeof(text), "%s%s +%s", i ? ", " : "",
                    or_unknown(explanation->types.items[i].name),
                    format_count(60 * explanation->types.items[i].instances_per_second).text);
    if (*text)
        print_entry(out, "multiplying", "%s a minute", text);
}

static void print_summary(FILE *out, const struct explanation *explanation)
{
    char name[256], growth[64] = "did not grow";

    fprintf(out, "%s (pid %d", text_escape(name, sizeof(name), or_unknown(explanation->comm)),
            explanation->pid);
    if (explanation->process_count > 1)
        fprintf(out, ", %zu processes", explanation->process_count);
    fprintf(out, "), watched for %s\n", format_duration(explanation->seconds).text);
    if (isnan(explanation->growth_bytes_per_second))
        text_copy(growth, sizeof(growth), "showed no clear trend");
    else if (explanation->growth_bytes_per_second > 0)
        text_format(growth, sizeof(growth), "grew by %s",
                    format_rate(explanation->growth_bytes_per_second).text);
    fprintf(out, "Host memory %s", growth);
    if (!explanation->sites.count)
        fputs(explanation->cut_short ? ". There was too little time to tell what stays.\n"
                                     : ". No line was seen to allocate memory that stays.\n",
              out);
    else if (isnan(explanation->explained_share))
        fputs(", but what these lines allocate stays.\n", out);
    else
        fprintf(out, ". These lines explain %.0f%% of that.\n", 100 * explanation->explained_share);
}

void explanation_print(FILE *out, const struct explanation *explanation)
{
    size_t entries = 0, covered = 0;

    print_summary(out, explanation);
    for (size_t i = 0; i < explanation->sites.count && entries < SHOWN_SITES; i++) {
        size_t count = print_site(out, explanation, i);

        entries += count > 0;
        covered += count;
        if (i == 0)
            print_holders(out, explanation);
    }
    if (!explanation->sites.count && explanation->holders.count) {
        fputc('\n', out);
        print_holders(out, explanation);
    }
    if (covered < explanation->sites.count)
        fprintf(out, "\n%zu smaller, listed by --json.\n", explanation->sites.count - covered);
    if (explanation->hints.count || explanation->notes.count)
        fputc('\n', out);
    ARRAY_EACH(hint, &explanation->hints)
        print_entry(out, "hint", "%s", *hint);
    ARRAY_EACH(note, &explanation->notes)
        print_entry(out, "note", "%s", *note);
}
