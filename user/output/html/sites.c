#include "output/html/sites.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/units.h"
#include "model/holder_words.h"

#define SHOWN_ROWS      10
#define FRAME_HEIGHT    18
#define MIN_FRAME_SHARE 0.002

static void write_line(struct page *page, const struct frame *where, const char *source)
{
    char name[1024];

    page_text(page, frame_describe(name, sizeof(name), where, true));
    if (source)
        page_element(page, "code", "%s", source);
}

static void write_sites(struct page *page, const struct explanation *explanation)
{
    static const char *const evidence[EVIDENCE_COUNT] = {"allocated", "first touched", "stored"};

    fputs("<table><tr><th>Line<th>Rate<th>Share<th>Evidence<th>PID\n", page->out);
    for (size_t i = 0; i < MIN(explanation->sites.count, SHOWN_ROWS); i++) {
        const struct site *site = &explanation->sites.items[i];

        fputs("<tr><td>", page->out);
        write_line(page, &site->where, site->source);
        page_element(page, "td", "%s", format_rate(site->bytes_per_second).text);
        page_element(page, "td", "%.0f%%", 100 * site->share);
        page_element(page, "td", "%s", evidence[site->evidence]);
        page_element(page, "td", site->role ? "%d, %s" : "%d", site->pid, site->role);
    }
    fputs("</table>\n", page->out);
}

static void write_holder_table(struct page *page, const struct holder *holders, size_t count)
{
    char text[1024], more[256];

    fputs("<table><tr><th>Variable<th>What it has<th>Kept at\n", page->out);
    for (const struct holder *holder = holders; holder < holders + MIN(count, SHOWN_ROWS);
         holder++) {
        fputs("<tr><td>", page->out);
        page_element(page, "b", "%s", holder->name ?: "(no name)");
        if (holder->class_name || holder->function)
            page_element(page, "span", holder->class_name ? "in %s" : "in %s()",
                         holder->class_name ?: holder->function);
        page_element(page, "div class=faint", "%s (%s)", holder->file ?: "",
                     holder_processes(more, sizeof(more), holder));
        fputs("<td>", page->out);
        page_element(page, "div", "%s", holder_sizes(text, sizeof(text), holder));
        page_element(page, "div class=faint", "%s", holder_contents(text, sizeof(text), holder));
        page_element(page, "div", "%s", holder_bound(text, sizeof(text), holder));
        fputs("<td>", page->out);
        if (holder->kept_at.where.file)
            write_line(page, &holder->kept_at.where, holder->kept_at.source);
        if (holder->kept_in_library.where.file)
            page_element(page, "div class=faint", "through %s",
                         frame_describe(text, sizeof(text), &holder->kept_in_library.where, false));
    }
    fputs("</table>\n", page->out);
}

static void write_holders(struct page *page, const struct explanation *explanation)
{
    page_element(page, "h2", "Held by");
    if (explanation->holders.count) {
        write_holder_table(page, explanation->holders.items, explanation->holders.count);
        return;
    }
    page_element(page, "p", "No Python container or variable was seen to grow%s.",
                 explanation->holder_search == HOLDERS_PARTIAL ? ", but the search was partial"
                                                               : "");
    if (explanation->largest.count) {
        page_element(page, "h2", "Largest now");
        write_holder_table(page, explanation->largest.items, explanation->largest.count);
    }
}

/* One stack of the flame graph. */
struct flame {
    const struct stack *stack;
    const struct site *site;
    size_t shared_depth; /* How many frames from the root it has in common with the one before */
};

static const struct frame *frame_at(const struct flame *flame, size_t depth)
{
    return &flame->stack->frames[flame->stack->depth - 1 - depth];
}

static int compare_frames(const struct frame *a, const struct frame *b)
{
    return strcmp(a->function ?: "", b->function ?: "") ?: strcmp(a->file ?: "", b->file ?: "") ?:
           (a->line > b->line) - (a->line < b->line);
}

static size_t shared_depth(const struct flame *a, const struct flame *b)
{
    size_t depth = 0;

    while (depth < MIN(a->stack->depth, b->stack->depth) &&
           compare_frames(frame_at(a, depth), frame_at(b, depth)) == 0)
        depth++;
    return depth;
}

static int by_path(const void *left, const void *right)
{
    const struct flame *a = left;
    const struct flame *b = right;
    size_t depth = shared_depth(a, b);

    if (depth == a->stack->depth || depth == b->stack->depth)
        return (a->stack->depth > depth) - (b->stack->depth > depth);
    return compare_frames(frame_at(a, depth), frame_at(b, depth));
}

static void write_box(struct page *page, const struct flame *flame, size_t depth, double left,
                      double share)
{
    const struct frame *frame = frame_at(flame, depth);
    bool own = frame->file && strcmp(frame->file, flame->site->where.file ?: "") == 0;
    char name[1024];

    fprintf(page->out, "<div class=%s style=\"top:%zupx;left:%.2f%%;width:%.2f%%\" title=\"",
            own             ? "own"
            : frame->module ? "native"
                            : "python",
            depth * FRAME_HEIGHT, 100 * left, 100 * share);
    page_text(page, frame_describe(name, sizeof(name), frame, true));
    fprintf(page->out, " (%.0f%%)\">", 100 * share);
    page_text(page, frame_describe(name, sizeof(name), frame, false));
    fputs("</div>\n", page->out);
}

/* In sorted order, the stacks that pass through one frame are neighbours. */
static void write_boxes(struct page *page, const struct flame *flames, size_t count, double total)
{
    double left = 0;

    for (size_t i = 0; i < count; i++) {
        for (size_t depth = flames[i].shared_depth; depth < flames[i].stack->depth; depth++) {
            double share = flames[i].stack->bytes_per_second / total;

            for (size_t j = i + 1; j < count && flames[j].shared_depth > depth; j++)
                share += flames[j].stack->bytes_per_second / total;
            if (share >= MIN_FRAME_SHARE)
                write_box(page, &flames[i], depth, left, share);
        }
        left += flames[i].stack->bytes_per_second / total;
    }
}

static void write_flame_graph(struct page *page, const struct explanation *explanation)
{
    size_t count = 0;
    size_t deepest = 0;
    double total = 0;

    ARRAY_EACH(site, &explanation->sites)
        count += site->stacks.count;

    struct flame *flames = count ? calloc(count, sizeof(*flames)) : NULL;

    if (!flames)
        return;
    count = 0;
    ARRAY_EACH(site, &explanation->sites) {
        ARRAY_EACH(stack, &site->stacks) {
            if (!(stack->bytes_per_second > 0))
                continue;
            flames[count++] = (struct flame){stack, site, 0};
            total += stack->bytes_per_second;
            deepest = MAX(deepest, stack->depth);
        }
    }
    qsort(flames, count, sizeof(*flames), by_path);
    for (size_t i = 1; i < count; i++)
        flames[i].shared_depth = shared_depth(&flames[i - 1], &flames[i]);
    page_element(page, "h2", "Stacks of the memory that stays");
    page_element(
        page, "p class=faint",
        "Callers are above. Your own code is orange, other Python blue, native code grey.");
    fprintf(page->out, "<div class=flame style=\"height:%zupx\">\n", deepest * FRAME_HEIGHT);
    write_boxes(page, flames, count, total);
    fputs("</div>\n", page->out);
    free(flames);
}

void sites_write(struct page *page, const struct explanation *explanation)
{
    char parts[256];

    if (explanation->holder_search != HOLDERS_NOT_SOUGHT)
        write_holders(page, explanation);
    page_element(page, "h2", "Allocated at");
    if (!explanation->sites.count)
        page_element(page, "p",
                     explanation->cut_short ? "There was too little time to tell what stays."
                                            : "No line was seen to allocate memory that stays.");
    else
        write_sites(page, explanation);
    if (*growth_in_parts(parts, sizeof(parts), explanation))
        page_element(page, "p class=faint", "Host memory grew by %s over %s: %s.",
                     format_rate(explanation->growth_bytes_per_second).text,
                     format_duration(explanation->seconds).text, parts);
    else if (explanation->sites.count && !isnan(explanation->explained_share))
        page_element(page, "p class=faint", "These explain %.0f%% of the %s measured over %s.",
                     100 * explanation->explained_share,
                     format_rate(explanation->growth_bytes_per_second).text,
                     format_duration(explanation->seconds).text);
    ARRAY_EACH(hint, &explanation->hints)
        page_element(page, "p", "%s", *hint);
    if (explanation->next)
        page_element(page, "p", "%s", explanation->next);
    ARRAY_EACH(note, &explanation->notes)
        page_element(page, "p class=faint", "%s", *note);
    write_flame_graph(page, explanation);
}
