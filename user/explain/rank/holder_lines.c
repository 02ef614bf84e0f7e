#include "explain/rank/holder_lines.h"

#include <ctype.h>
#include <string.h>

#include "explain/python/quote.h"
#include "explain/python/stores.h"
#include "explain/rank/malloc_memory.h"
#include "explain/rank/sites.h"
#include "model/code_path.h"

#define MAX_LINES 32

struct keeper {
    const struct frame *own, *innermost;
    int hits;
};

/*
 * A removal writes the length too, and so does sort(). Whether the first hit is one of those cannot
 * be told, so it counts less.
 */
static int weight_of(const struct write *write, const struct write *highest, bool is_length)
{
    if (!is_length)
        return write->value != 0;
    return highest ? 2 * (write->value > highest->value) : 1;
}

static bool is_users_own(const struct frame *frame)
{
    return frame->file && path_is_users_own(frame->file);
}

void holder_lines_find_keeper(struct traced_process *process, struct grown *grown)
{
    struct keeper keepers[MAX_LINES] = {0}, *best = keepers;
    const struct write *highest = NULL;

    ARRAY_EACH(write, &process->writes) {
        const struct frame *innermost =
            write->address == grown->word.address
                ? stacks_innermost_python(process->stacks, &write->trace)
                : NULL;
        struct keeper *keeper = keepers;

        if (!innermost)
            continue;

        const struct frame *own = stacks_headline(process->stacks, &write->trace);

        while (keeper < keepers + MAX_LINES - 1 && keeper->own &&
               (keeper->own != own || keeper->innermost != innermost))
            keeper++;
        *keeper = (struct keeper){own, innermost,
                                  keeper->hits + weight_of(write, highest, grown->word.is_length)};
        best = keeper->hits > best->hits ? keeper : best;
        highest = highest && highest->value > write->value ? highest : write;
    }
    /* Code that runs once, as a notebook's cell does, may be gone before its frame is read. */
    for (struct keeper *other = keepers; other < keepers + MAX_LINES && other->own; other++)
        if (other->hits && other->innermost == best->innermost && is_users_own(other->own) &&
            !is_users_own(best->own))
            best = other;
    if (best->hits)
        grown->holder.kept_at.where = frame_copy(best->own);
    if (best->hits && best->innermost != best->own)
        grown->holder.kept_in_library.where = frame_copy(best->innermost);
}

static bool is_name_character(char c)
{
    return isalnum((unsigned char)c) || c == '_';
}

/* Whether a variable that `line` assigns, as in `row, label = parse(text)`, is used in `user`. */
static bool assigns_for(const char *line, const char *user)
{
    const char *end = line + strcspn(line, "=(");

    for (const char *at = line; *end == '=' && at < end; at++) {
        size_t length = 0;

        while (is_name_character(at[length]))
            length++;
        for (const char *use = user; length && (use = memmem(use, strlen(use), at, length)); use++)
            if ((use == user || !is_name_character(use[-1])) && !is_name_character(use[length]))
                return true;
        at += length;
    }
    return false;
}

/* Whether the line that keeps is on the site's stack, or uses what a line on it assigns. */
static bool feeds(struct sources *sources, struct traced_process *process, const struct site *site,
                  const struct quoted_line *keeper)
{
    const struct stack *stack = site->stacks.items;

    for (size_t i = 0; site->stacks.count && i < stack->depth; i++) {
        const struct frame *frame = &stack->frames[i];

        if (frame->module || strcmp(frame->file ?: "", keeper->where.file) != 0 ||
            strcmp(frame->function ?: "", keeper->where.function ?: "") != 0)
            continue;

        char *line = quote_line(sources, &process->target, &process->python, frame);
        bool is_used = frame->line == keeper->where.line || !line || !keeper->source ||
                       assigns_for(line, keeper->source);

        free(line);
        return is_used;
    }
    return false;
}

static bool feeds_any(struct sources *sources, struct traced_process *process,
                      const struct site *site, const struct grown_list *list)
{
    ARRAY_EACH(grown, list)
        if (grown->score > 0 && grown->holder.kept_at.where.file &&
            feeds(sources, process, site, &grown->holder.kept_at))
            return true;
    return false;
}

static bool is_small_objects(const struct site *site, pid_t pid)
{
    return site->pid == pid && site->evidence == EVIDENCE_FIRST_TOUCHED &&
           site->memory == SITE_ANONYMOUS;
}

/* Python's small objects reuse each other's places, so temporaries touch most pages first. */
static void correct_first_touches(struct explanation *explanation, struct sources *sources,
                                  struct traced_process *process, const struct grown_list *list,
                                  const struct holder *holder)
{
    struct site moved = {traced_pid(process), .evidence = EVIDENCE_HOLDER,
                         .memory = SITE_ANONYMOUS};
    double touched = 0, allocated = sites_host_rate(explanation, moved.pid);

    ARRAY_EACH(site, &explanation->sites)
        touched += is_small_objects(site, moved.pid) ? site->bytes_per_second : 0;
    allocated -= touched;
    if (!holder->kept_at.where.file ||
        !(holder->items_per_second * holder->bytes_per_item - allocated > touched / 4))
        return;
    ARRAY_EACH(site, &explanation->sites) {
        if (is_small_objects(site, moved.pid) && !feeds_any(sources, process, site, list)) {
            moved.bytes_per_second += site->bytes_per_second;
            site->bytes_per_second = 0;
        }
    }
    if (moved.bytes_per_second > 0)
        sites_add_line(explanation, moved, &holder->kept_at.where);
}

/* Two or three large mappings are too few to make a site, unless a holder is seen to have them. */
static void add_site_of_data(struct explanation *explanation, struct traced_process *process,
                             const struct grown *grown)
{
    double rate = holder_host_rate(&grown->holder);

    for (size_t i = 0; i < MIN(grown->newest.count, TALLY_NEWEST); i++) {
        const struct mapping *mapping =
            mappings_find(&process->mappings, grown->newest.addresses[i]);

        if (sites_host_rate(explanation, traced_pid(process)) >= rate / 4)
            return;
        if (!mapping || !mapping->trace.native || mapping_is_allocator_pool(process, mapping) ||
            grown->newest.addresses[i] - mapping->start > 4 * KIB)
            continue;

        struct stack_rate stack_rate = {stacks_headline(process->stacks, &mapping->trace),
                                        mapping->trace,
                                        rate,
                                        EVIDENCE_ALLOCATED,
                                        mapping->flags & EXPLAIN_MAP_SHARED ? SITE_SHARED
                                                                            : SITE_MALLOC,
                                        NULL};

        ARRAY_EACH(site, &explanation->sites)
            if (site->pid == traced_pid(process) &&
                frame_same_line(&site->where, stack_rate.headline))
                site->bytes_per_second = 0;
        sites_add(explanation, process,
                  &(struct process_evidence){.rates = {.items = &stack_rate, .count = 1}});
    }
}

static void quote_keeper(struct sources *sources, struct traced_process *process,
                         struct holder *holder, bool has_watchpoints)
{
    int line = 0;

    /* Each cycle is a new object, so there is no one word to watch. */
    if (holder->name && holder->holding == HOLDING_CYCLES) {
        line = sources_only_assignment(sources, &process->target, holder->file, holder->name);
    } else if (holder->name && !has_watchpoints) {
        line = python_only_store(sources_text(sources, &process->target, holder->file),
                                 holder->name, holder->function);
        holder->kept_at.is_from_source = line;
    }
    /* The name may start in one function, and be stored into by another. */
    if (line)
        holder->kept_at.where = frame_copy(
            &(struct frame){.function = holder->kept_at.is_from_source && strchr(holder->name, '.')
                                            ? NULL
                                            : holder->function,
                            .file = holder->file,
                            .line = line});
    holder->kept_at.source =
        quote_line(sources, &process->target, &process->python, &holder->kept_at.where);
    holder->kept_in_library.source =
        quote_line(sources, &process->target, &process->python, &holder->kept_in_library.where);
}

void holder_lines_finish(struct explanation *explanation, struct sources *sources,
                         struct traced_process *process, struct grown_list *list)
{
    ARRAY_EACH(grown, list)
        if (grown->score > 0)
            quote_keeper(sources, process, &grown->holder, !explanation->lacks_probes);
    ARRAY_EACH(grown, list) {
        if (grown->score <= 0)
            continue;
        correct_first_touches(explanation, sources, process, list, &grown->holder);
        add_site_of_data(explanation, process, grown);
    }
}
