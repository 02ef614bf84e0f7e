#include "model/holder_words.h"

#include <math.h>
#include <string.h>

#include "base/text.h"
#include "base/units.h"

char *holder_contents(char *out, size_t size, const struct holder *holder)
{
    const char *type = holder->type ?: "?";

    if (holder->holding == HOLDING_CYCLES)
        text_format(out, size, "%s %s objects in cycles that nothing else refers to",
                    format_count(holder->items).text, type);
    else if (isnan(holder->items))
        text_format(out, size,
                    holder->holding == HOLDING_VALUE && holder->bytes_per_second > 0
                        ? "one %s that keeps getting larger"
                        : "%s",
                    type);
    else
        text_format(out, size, "%s of %s items", type, format_count(holder->items).text);
    if (!isnan(holder->items_per_second))
        text_append(out, size, ", %s more a minute",
                    format_count(60 * holder->items_per_second).text);
    if (holder->item_type)
        text_append(out, size, isnan(holder->items_per_second) ? ": %s" : "; new: %s",
                    holder->item_type);
    if (holder->graph_nodes > 0)
        text_append(out, size, ", with an autograd graph of %s nodes",
                    format_count(holder->graph_nodes).text);
    return out;
}

static void append_parts(char *out, size_t size, const struct holder *holder)
{
    const char *joint = "; of that, ";

    if (holder->graph_bytes > 0) {
        text_append(out, size, "%s%s is the graph", joint, format_bytes(holder->graph_bytes).text);
        joint = " and ";
    }
    if (holder->weight_bytes > 0)
        text_append(out, size, "%s%s is weights", joint, format_bytes(holder->weight_bytes).text);
    if (holder->unsized_type)
        text_append(out, size, "; more in %s objects, size unknown", holder->unsized_type);
}

char *holder_sizes(char *out, size_t size, const struct holder *holder)
{
    *out = '\0';
    if (!holder->memory.count)
        return holder->unsized_type
                   ? text_format(out, size, "size unknown: %s objects cannot be read",
                                 holder->unsized_type)
                   : out;
    /* The host is listed first, and matters least. */
    for (size_t i = 1; i <= holder->memory.count; i++) {
        const struct device_bytes *memory = &holder->memory.items[i % holder->memory.count];

        text_append(out, size, "%s%s%s on %s", i > 1 ? ", " : "",
                    holder->is_estimate ? "about " : "", format_bytes(memory->bytes).text,
                    strcmp(memory->device, "cpu") ? memory->device : "the host");
        if (memory->bytes_per_second > 0)
            text_append(out, size, " (+%s)", format_rate(memory->bytes_per_second).text);
    }
    append_parts(out, size, holder);
    return out;
}

char *holder_bound(char *out, size_t size, const struct holder *holder)
{
    double seconds = (holder->max_items - holder->items) / holder->items_per_second;

    *out = '\0';
    if (isnan(seconds))
        return out;
    text_format(out, size, "bounded at %s items, and ", format_count(holder->max_items).text);
    if (seconds <= 0)
        return text_append(out, size, "is full now");
    text_append(out, size, "will be full in about %s", format_duration(seconds).text);
    if (!isnan(holder->bytes))
        text_append(out, size, ", with %s",
                    format_bytes(holder->bytes + seconds * holder->bytes_per_second).text);
    return out;
}

char *holder_processes(char *out, size_t size, const struct holder *holder)
{
    if (holder->other_pids.count)
        return text_format(out, size, "in %zu %s together", holder->other_pids.count + 1,
                           holder->role ?: "processes");
    text_format(out, size, "pid %d", holder->pid);
    return holder->role ? text_append(out, size, ", %s", holder->role) : out;
}

char *growth_in_parts(char *out, size_t size, const struct explanation *explanation)
{
    double growth = explanation->growth_bytes_per_second;
    double held = round(100 * explanation->held_bytes_per_second / growth);
    double in_malloc = MIN(round(100 * explanation->free_bytes_per_second / growth), 100 - held);

    *out = '\0';
    if (isnan(held + in_malloc))
        return out;
    return text_format(
        out, size,
        "%.0f%% is held by these, %.0f%% is free inside malloc, and %.0f%% is unexplained", held,
        in_malloc, 100 - held - in_malloc);
}

const char *no_sites_in_words(const struct explanation *explanation)
{
    if (explanation->cut_short)
        return "There was too little time to tell what stays.";
    if (!explanation->lacks_probes)
        return "No line was seen to allocate memory that stays.";
    return explanation->holder_search == HOLDERS_NOT_SOUGHT
               ? "Without probes only Python's variables can be read, and there were none."
               : "No Python variable was seen to grow.";
}
