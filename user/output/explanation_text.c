#include "output/explanation.h"

#include <math.h>
#include <string.h>

#include "base/text.h"
#include "base/units.h"
#include "model/code_path.h"
#include "model/holder_words.h"

#define LABEL_COLUMNS    14
#define COLUMNS          80
#define SHOWN_SITES      3
#define SHOWN_HOLDERS    3
#define SHOWN_LARGEST    5
#define SHOWN_POOLS      2
#define SHOWN_TYPES      3
#define SHOWN_CALLERS    2
#define MIN_SHARE        0.02
#define MIN_NATIVE_SHARE 0.25 /* Of the growth, that a site must explain to blame a library */
#define LINE_BYTES       2048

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

/* Then the leak may be a library's, and its makers will ask for the native frames. */
static bool user_holds_nothing(const struct explanation *explanation)
{
    ARRAY_EACH(holder, &explanation->holders)
        if (holder->file && path_is_users_own(holder->file))
            return false;
    return true;
}

/* Names are never wrapped, so that they can be searched for. */
static void print_native(FILE *out, const struct site *site)
{
    char text[LINE_BYTES];

    for (size_t i = 0; site->where.file && !site->where.module && i < site->native.depth; i++) {
        const struct frame *frame = &site->native.frames[i];

        if (!i || strcmp(frame->module ?: "", frame[-1].module ?: "") != 0)
            fprintf(out, "%-*s%s\n", LABEL_COLUMNS, i ? "" : "native code",
                    text_escape(text, sizeof(text), path_short_name(or_unknown(frame->module))));
        fprintf(out, "%*s  %s %.120s\n", LABEL_COLUMNS, "", i ? "from" : "in",
                text_escape(text, sizeof(text), frame->function ?: "a function with no symbol"));
    }
}

static bool same_place(const struct site *a, const struct site *b)
{
    return a->memory == b->memory && a->evidence == b->evidence && !a->device[0] == !b->device[0] &&
           frame_same_line(&a->where, &b->where);
}

/* A line has a site for each GPU that it fills. */
static bool is_first_in_its_process(const struct explanation *explanation, size_t index)
{
    const struct site *sites = explanation->sites.items;

    for (size_t i = 0; i < index; i++)
        if (sites[i].pid == sites[index].pid && same_place(&sites[i], &sites[index]))
            return false;
    return true;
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
    char who[128] = "", memory[64];
    bool is_one_device = true;
    double rate = 0, share = 0;
    size_t count = 0, processes = 0;

    for (size_t i = 0; i < explanation->sites.count; i++) {
        if (!same_place(site, &explanation->sites.items[i]))
            continue;
        if (i < index)
            return 0;
        rate += explanation->sites.items[i].bytes_per_second;
        share += explanation->sites.items[i].share;
        processes += is_first_in_its_process(explanation, i);
        is_one_device &= strcmp(explanation->sites.items[i].device, site->device) == 0;
        count++;
    }
    if (index && share < MIN_SHARE)
        return 0;
    if (site->device[0])
        text_format(memory, sizeof(memory), "in tensors on %s",
                    is_one_device ? site->device : "several GPUs");
    else
        text_copy(memory, sizeof(memory), memory_words[site->memory]);
    if (processes > 1)
        text_format(who, sizeof(who), ", in %zu processes", processes);
    else if (explanation->process_count > 1)
        text_format(who, sizeof(who), site->role ? ", in pid %d (%s)" : ", in pid %d", site->pid,
                    site->role);
    if (index)
        fputc('\n', out);
    print_line(out, labels[site->evidence], "", &site->where, site->source);
    print_callers(out, site);
    print_entry(out, "", "%s (%.0f%%) %s%s%s", format_rate(rate).text, 100 * share, memory,
                site->on_worker_thread ? ", on a worker thread" : "", who);
    if (!index && user_holds_nothing(explanation))
        print_native(out, site);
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
    if (holder->kept_at.is_from_source)
        print_detail(out, FROM_SOURCE_WORDS);
    if (holder->kept_in_library.where.file)
        print_line(out, "", "through ", &holder->kept_in_library.where,
                   holder->kept_in_library.source);
}

/* Whether much of the growth is memory that a library takes for itself, at the first site. */
static bool is_mostly_native(const struct explanation *explanation)
{
    const struct site *site = explanation->sites.items;

    return site->native.depth && (site->memory == SITE_MALLOC || site->memory == SITE_ANONYMOUS) &&
           !(site->share * explanation->explained_share < MIN_NATIVE_SHARE) &&
           !(explanation->free_bytes_per_second > site->bytes_per_second);
}

static void print_no_holder(FILE *out, const struct explanation *explanation)
{
    const struct stack *native = &explanation->sites.items->native;
    char text[LINE_BYTES] = "";

    if (explanation->holder_search != HOLDERS_COMPLETE)
        print_entry(out, "held by",
                    "no Python container or variable that was seen, but the search was partial");
    else if (is_mostly_native(explanation))
        print_entry(out, "held by",
                    "native code, probably in %s: no Python container or variable grew that could "
                    "hold this memory",
                    text_base_name(or_unknown(native->frames->module)));
    else
        print_entry(out, "held by",
                    "no Python container or variable: none grew that could hold this memory");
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

/* Those that grow, or else the largest. */
static void print_pools(FILE *out, const struct explanation *explanation)
{
    size_t growing = 0;

    ARRAY_EACH(pool, &explanation->pools)
        growing += pool->allocated_bytes_per_second > 0 || pool->is_fragmenting;
    for (size_t i = 0; i < MIN(explanation->pools.count, MIN(MAX(growing, 1), SHOWN_POOLS)); i++) {
        const struct explained_pool *pool = &explanation->pools.items[i];
        double rate = pool->allocated_bytes_per_second;
        char text[LINE_BYTES];

        text_format(text, sizeof(text), "Tensors on %s", pool->device);
        if (explanation->process_count > 1)
            text_append(text, sizeof(text), " in pid %d", pool->pid);
        if (rate > 0)
            text_append(text, sizeof(text), " grew by %s, to", format_rate(rate).text);
        else
            text_append(text, sizeof(text),
                        isnan(rate) ? " showed no clear trend, at" : " did not grow, at");
        text_append(text, sizeof(text), " %s of a pool of %s.",
                    format_bytes(pool->allocated_bytes).text,
                    format_bytes(pool->reserved_bytes).text);
        text_print_wrapped(out, "", text, 0, COLUMNS);
    }
    if (growing > SHOWN_POOLS)
        fprintf(out, "%zu pools grew in all, listed by --json.\n", growing);
}

static void print_heading(FILE *out, const struct explanation *explanation)
{
    char name[256];

    fprintf(out, "%s (pid %d", text_escape(name, sizeof(name), or_unknown(explanation->comm)),
            explanation->pid);
    if (explanation->role)
        fprintf(out, ", %s", text_escape(name, sizeof(name), explanation->role));
    if (explanation->process_count > 1)
        fprintf(out, ", %zu processes", explanation->process_count);
    fprintf(out, "), watched for %s\n", format_duration(explanation->seconds).text);
}

static void print_summary(FILE *out, const struct explanation *explanation)
{
    char parts[256], text[LINE_BYTES] = "Host memory did not grow";

    if (isnan(explanation->growth_bytes_per_second))
        text_copy(text, sizeof(text), "Host memory showed no clear trend");
    else if (explanation->growth_bytes_per_second > 0)
        text_format(text, sizeof(text), "Host memory grew by %s",
                    format_rate(explanation->growth_bytes_per_second).text);
    if (!explanation->sites.count &&
        (explanation->cut_short ||
         (!explanation->holders.count && !(explanation->free_bytes_per_second > 0))))
        text_append(text, sizeof(text), ". %s", no_sites_in_words(explanation));
    else if (*growth_in_parts(parts, sizeof(parts), explanation))
        text_append(text, sizeof(text), ": %s.", parts);
    else if (isnan(explanation->explained_share))
        text_append(text, sizeof(text), ", but what follows stays.");
    else
        text_append(text, sizeof(text), ". These lines explain %.0f%% of that.",
                    100 * explanation->explained_share);
    text_print_wrapped(out, "", text, 0, COLUMNS);
}

void explanation_print_findings(FILE *out, const struct explanation *explanation)
{
    bool has_body =
        explanation->sites.count || explanation->holders.count || explanation->largest.count;
    size_t entries = 0, covered = 0;

    print_summary(out, explanation);
    print_pools(out, explanation);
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

void explanation_print(FILE *out, const struct explanation *explanation)
{
    print_heading(out, explanation);
    explanation_print_findings(out, explanation);
}
