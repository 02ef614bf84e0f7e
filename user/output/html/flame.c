#include "output/html/flame.h"

#include <stdlib.h>
#include <string.h>

#define FRAME_HEIGHT    18
#define MIN_FRAME_SHARE 0.002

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

/* How many frames show at first: down to the last of Python's, or all if there is none. */
static size_t shown_depth(const struct flame *flame)
{
    size_t depth = flame->stack->depth;

    while (depth && frame_at(flame, depth - 1)->module)
        depth--;
    return depth ?: flame->stack->depth;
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
            depth >= shown_depth(flame) ? "folded"
            : own                       ? "own"
            : frame->module             ? "native"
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

void flame_write(struct page *page, const struct explanation *explanation)
{
    size_t count = 0;
    size_t deepest = 0, deepest_shown = 0;
    bool has_folded = false;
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
            has_folded |= shown_depth(&flames[count - 1]) < stack->depth;
            total += stack->bytes_per_second;
            deepest = MAX(deepest, stack->depth);
            deepest_shown = MAX(deepest_shown, shown_depth(&flames[count - 1]));
        }
    }
    qsort(flames, count, sizeof(*flames), by_path);
    for (size_t i = 1; i < count; i++)
        flames[i].shared_depth = shared_depth(&flames[i - 1], &flames[i]);
    page_element(page, "h2", "Stacks of the memory that stays");
    page_element(
        page, "p class=faint",
        "Callers are above. Your own code is orange, other Python blue, native code grey.");
    if (has_folded)
        fputs("<details><summary>Native frames</summary></details>\n", page->out);
    fprintf(page->out, "<div class=flame style=\"--folded:%zupx;--unfolded:%zupx\">\n",
            deepest_shown * FRAME_HEIGHT, deepest * FRAME_HEIGHT);
    write_boxes(page, flames, count, total);
    fputs("</div>\n", page->out);
    free(flames);
}
