#include "output/explanation.h"

#include <math.h>
#include <string.h>

#include "base/text.h"
#include "base/units.h"
#include "model/code_path.h"
#include "model/holder_words.h"

#define LABEL_COLUMNS 14
#define COLUMNS       80
#define SHOWN_SITES   3
#define SHOWN_HOLDERS 3
#define SHOWN_LARGEST 5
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

/* The text of the line is never wrapped, so that it can be searched for. */
static void print_line(FILE *out, const char *label, const char *lead, const struct frame *where,
                       const char *source)
{
    char raw[LINE_BYTES], place[LINE_BYTES], text[LINE_BYTES];

    text_escape(place, sizeof(place), frame_describe(raw, sizeof(raw), where, false));
    text_escape(text, sizeof(text), source ?: "");

    int used = fprintf(out, "%-*s%s%s", LABEL_COLUMNS, label, lead, place);

    if (source && (size_t)used + strlen(text) + 4 <= COLUMNS)
        fprintf(out, "  | %s", text);
    else if (source)
        fprintf(out, "\n%*s| %s", LABEL_COLUMNS, "", text);
    fputc('\n', out);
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
    while (at < stack->depth && !frame_same_line(&stack->frames[at], &site->where))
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
    return a->memory == b->memory && a->evidence == b->evidence &&
           frame_same_line(&a->where, &b->where);
}

/* Workers that share a line are shown once. Returns how many sites that covered. */
static size_t print_site(FILE *out, const struct explanation *explanation, size_t index)
{
    static const char *const labels[EVIDENCE_COUNT] = {"allocated at", "first touched",
                                                       "stored at"};
    static const char *const memory_words[SITE_MEMORY_COUNT] = {
        "from malloc", "in small objects or raw mappings", "in shared memory", "copied on write",
        "mapped for a GPU"};
    const struct site *site = &explanation->sites.items[index];
    char who[128] = "";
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
        text_format(who, sizeof(who), site->role ? ", in pid %d (%s)" : ", in pid %d", site->pid,
                    site->role);
    if (index)
        fputc('\n', out);
    print_line(out, labels[site->evidence], "", &site->where, site->source);
    print_callers(out, site);
    print_entry(out, "", "%s (%.0f%%) %s%s%s", format_rate(rate).text, 100 * share,
                memory_words[site->memory], site->on_worker_thread ? ", on a worker thread" : "",
                who);
    return count;
}

static void print_detail(FILE *out, const char *text)
{
    if (*text)
        print_entry(out, "", "%s", text);
}

static void print_holder(FILE *out, const char *label, const struct explanation *explanation,
                         const struct holder *holder)
{
    char text[LINE_BYTES], who[128];

    holder_describe(text, sizeof(text), holder);
    if (holder->file)
        text_append(text, sizeof(text), "%s %s",
                    holder->function || holder->class_name ? "," : " in",
                    path_short_name(holder->file));
    if (explanation->process_count > 1)
        text_append(text, sizeof(text), " (%s)", holder_processes(who, sizeof(who), holder));
    print_entry(out, label, "%s", text);
    print_detail(out, holder_contents(text, sizeof(text), holder));
    print_detail(out, holder_sizes(text, sizeof(text), holder));
    print_detail(out, holder_bound(text, sizeof(text), holder));
    if (holder->kept_at.where.file)
        print_line(out, "kept at", "", &holder->kept_at.where, holder->kept_at.source);
    if (holder->kept_in_library.where.file)
        print_line(out, "", "through ", &holder->kept_in_library.where,
                   holder->kept_in_library.source);
}

static void print_no_holder(FILE *out, const struct explanation *explanation)
{
    char text[LINE_BYTES] = "";

    print_entry(out, "held by",
                explanation->holder_search == HOLDERS_COMPLETE
                    ? "no Python container or variable: none grew that could hold this memory"
                    : "no Python container or variable that was seen, but the search was partial");
    for (size_t i = 0; i < MIN(explanation->types.count, SHOWN_TYPES); i++)
        text_append(text, sizeof(text), "%s%s +%s", i ? ", " : "",
                    or_unknown(explanation->types.items[i].name),
                    format_count(60 * explanation->types.items[i].instances_per_second).text);
    if (*text)
        print_entry(out, "multiplying", "%s a minute", text);
}

static void print_holders(FILE *out, const struct explanation *explanation)
{
    for (size_t i = 0; i < MIN(explanation->holders.count, SHOWN_HOLDERS); i++) {
        if (i)
            fputc('\n', out);
        print_holder(out, "held by", explanation, &explanation->holders.items[i]);
    }
    if (explanation->holders.count > 1 && explanation->sites.count)
        fputc('\n', out);
    if (explanation->holders.count || explanation->holder_search == HOLDERS_NOT_SOUGHT)
        return;
    if (explanation->sites.count)
        print_no_holder(out, explanation);
    else
        for (size_t i = 0; i < MIN(explanation->largest.count, SHOWN_LARGEST); i++)
            print_holder(out, i ? "then" : "largest now", explanation,
                         &explanation->largest.items[i]);
}

static void print_summary(FILE *out, const struct explanation *explanation)
{
    char name[256], parts[256], text[LINE_BYTES] = "Host memory did not grow";

    fprintf(out, "%s (pid %d", text_escape(name, sizeof(name), or_unknown(explanation->comm)),
            explanation->pid);
    if (explanation->role)
        fprintf(out, ", %s", text_escape(name, sizeof(name), explanation->role));
    if (explanation->process_count > 1)
        fprintf(out, ", %zu processes", explanation->process_count);
    fprintf(out, "), watched for %s\n", format_duration(explanation->seconds).text);
    if (isnan(explanation->growth_bytes_per_second))
        text_copy(text, sizeof(text), "Host memory showed no clear trend");
    else if (explanation->growth_bytes_per_second > 0)
        text_format(text, sizeof(text), "Host memory grew by %s",
                    format_rate(explanation->growth_bytes_per_second).text);
    if (!explanation->sites.count && explanation->cut_short)
        text_append(text, sizeof(text), ". There was too little time to tell what stays.");
    else if (!explanation->sites.count && !explanation->holders.count &&
             !(explanation->free_bytes_per_second > 0))
        text_append(text, sizeof(text), ". No line was seen to allocate memory that stays.");
    else if (*growth_in_parts(parts, sizeof(parts), explanation))
        text_append(text, sizeof(text), ": %s.", parts);
    else if (isnan(explanation->explained_share))
        text_append(text, sizeof(text), ", but what follows stays.");
    else
        text_append(text, sizeof(text), ". These lines explain %.0f%% of that.",
                    100 * explanation->explained_share);
    text_print_wrapped(out, "", text, 0, COLUMNS);
}

void explanation_print(FILE *out, const struct explanation *explanation)
{
    bool has_body =
        explanation->sites.count || explanation->holders.count || explanation->largest.count;
    size_t entries = 0, covered = 0;

    print_summary(out, explanation);
    if (has_body)
        fputc('\n', out);
    print_holders(out, explanation);
    for (size_t i = 0; i < explanation->sites.count && entries < SHOWN_SITES; i++) {
        size_t count = print_site(out, explanation, i);

        entries += count > 0;
        covered += count;
    }
    if (covered < explanation->sites.count)
        fprintf(out, "\n%zu smaller, listed by --json.\n", explanation->sites.count - covered);
    if (explanation->hints.count || explanation->next || explanation->notes.count)
        fputc('\n', out);
    ARRAY_EACH(hint, &explanation->hints)
        print_entry(out, "try", "%s", *hint);
    if (explanation->next)
        print_entry(out, "next", "%s", explanation->next);
    ARRAY_EACH(note, &explanation->notes)
        print_entry(out, "note", "%s", *note);
}
