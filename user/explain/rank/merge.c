#include "explain/rank/merge.h"

#include <math.h>
#include <string.h>

#include "base/text.h"

#define MIN_FAMILY     4
#define MAX_NAME_BYTES 1024
#define MAX_PIDS       1024

/* "rows[3].values['a']" becomes "rows[*].values[*]". Empty for a name with no subscript. */
static const char *family_name(char out[MAX_NAME_BYTES], const struct holder *holder)
{
    size_t length = 0;

    for (const char *at = holder->name && strchr(holder->name, '[') ? holder->name : "";
         *at && length + 3 < MAX_NAME_BYTES; at++) {
        out[length++] = *at;
        if (*at == '[') {
            out[length++] = '*';
            at += strcspn(at, "]") - 1;
        }
    }
    out[length] = '\0';
    return out;
}

static int compare_scopes(const struct holder *a, const struct holder *b)
{
    return strcmp(a->file ?: "", b->file ?: "")
               ?: strcmp(a->function ?: "", b->function ?: "")
               ?: strcmp(a->class_name ?: "", b->class_name ?: "");
}

static int compare_families(const void *left, const void *right)
{
    const struct grown *a = left, *b = right;
    char first[MAX_NAME_BYTES], second[MAX_NAME_BYTES];

    return strcmp(family_name(first, &a->holder), family_name(second, &b->holder))
               ?: compare_scopes(&a->holder, &b->holder);
}

static int compare_names(const struct grown *a, const struct grown *b)
{
    return strcmp(a->holder.name ?: "", b->holder.name ?: "") ?: compare_scopes(&a->holder, &b->holder)
               ?: strcmp(a->holder.type ?: "", b->holder.type ?: "");
}

DEFINE_ORDER(compare_names_and_rates, struct grown,
             compare_names(a, b) ?: ORDER(b->holder.bytes_per_second, a->holder.bytes_per_second))

static void swap_lines(struct quoted_line *a, struct quoted_line *b)
{
    struct quoted_line first = *a;

    *a = *b;
    *b = first;
}

/* Frees `part`. */
static void absorb(struct grown *whole, struct grown *part)
{
    struct holder *sum = &whole->holder, *more = &part->holder;

    sum->bytes_per_item = (sum->bytes_per_item * sum->items_per_second +
                           more->bytes_per_item * more->items_per_second) /
                          (sum->items_per_second + more->items_per_second);
    sum->items += more->items;
    sum->items_per_second += more->items_per_second;
    sum->max_items += more->max_items;
    sum->bytes += more->bytes;
    sum->bytes_per_second += more->bytes_per_second;
    sum->graph_nodes += more->graph_nodes;
    sum->graph_bytes += more->graph_bytes;
    sum->weight_bytes += more->weight_bytes;
    sum->viewed_bytes += more->viewed_bytes;
    sum->is_estimate |= more->is_estimate;
    ARRAY_EACH(memory, &more->memory) {
        struct device_bytes *total = holder_memory_on(sum, memory->device);

        if (!total)
            continue;
        total->bytes += memory->bytes;
        total->bytes_per_second += memory->bytes_per_second;
        total->data_bytes += memory->data_bytes;
    }
    if (!sum->kept_at.where.file) {
        swap_lines(&sum->kept_at, &more->kept_at);
        swap_lines(&sum->kept_in_library, &more->kept_in_library);
    }
    whole->score += part->score;
    whole->growth = MAX(whole->growth, part->growth);
    holder_release(more);
}

/* Parts that hold the same memory count as the larger of them. Frees `part`. */
static void absorb_in_process(struct grown *whole, struct grown *part)
{
    if (!newest_data_is_shared(&whole->newest, &part->newest)) {
        absorb(whole, part);
        return;
    }
    if (part->holder.bytes_per_second > whole->holder.bytes_per_second) {
        struct grown smaller = *whole;

        *whole = *part;
        *part = smaller;
    }
    holder_release(&part->holder);
}

static void rename_to(struct holder *holder, const char *name)
{
    free(holder->name);
    holder->name = strdup(name);
}

/* Instances of one class have one name, and are merged however few they are. */
static void merge_namesakes(struct grown_list *list)
{
    size_t count = 0;

    ARRAY_SORT(list, compare_names_and_rates);
    ARRAY_EACH(grown, list) {
        struct grown *last = count ? &list->items[count - 1] : NULL;

        if (last && grown->holder.name && !strstr(grown->holder.name, "[...]") &&
            grown->holder.holding != HOLDING_CYCLES && compare_names(last, grown) == 0)
            absorb_in_process(last, grown);
        else
            list->items[count++] = *grown;
    }
    list->count = count;
}

void merge_families(struct grown_list *list)
{
    struct grown *all = list->items;
    char name[MAX_NAME_BYTES], other[MAX_NAME_BYTES];
    size_t count = 0;

    merge_namesakes(list);
    ARRAY_SORT(list, compare_families);
    for (size_t first = 0, end; first < list->count; first = end) {
        family_name(name, &all[first].holder);
        for (end = first + 1; *name && end < list->count &&
                              strcmp(name, family_name(other, &all[end].holder)) == 0 &&
                              compare_scopes(&all[first].holder, &all[end].holder) == 0;)
            end++;
        if (end - first < MIN_FAMILY)
            end = first + 1;
        for (size_t i = first + 1; i < end; i++)
            absorb_in_process(&all[first], &all[i]);
        if (end - first > 1)
            rename_to(&all[first].holder, name);
        all[count++] = all[first];
    }
    list->count = count;
}

/* "rank 1, DataLoader worker 0" and its like are "DataLoader workers". */
static const char *plural_role(char *out, size_t size, const char *role)
{
    const char *last = role && strchr(role, ',') ? strrchr(role, ',') + 2 : role ?: "";
    int length = (int)strcspn(last, "0123456789");

    while (length && strchr(" s", last[length - 1]))
        length--;
    return text_format(out, size, length ? "%.*ss" : "%.*s", length, last);
}

static void merge_roles(struct holder *sum, const struct holder *more)
{
    char ours[64], theirs[64];
    bool are_alike = strcmp(plural_role(ours, sizeof(ours), sum->role),
                            plural_role(theirs, sizeof(theirs), more->role)) == 0;

    free(sum->role);
    sum->role = are_alike && *ours ? strdup(ours) : NULL;
}

static bool has_pid(const struct holder *holder, pid_t pid)
{
    ARRAY_EACH(other, &holder->other_pids)
        if (*other == pid)
            return true;
    return holder->pid == pid;
}

void merge_processes(struct grown_list *list)
{
    size_t count = 0;

    ARRAY_SORT(list, compare_names_and_rates);
    ARRAY_EACH(grown, list) {
        struct grown *last = count ? &list->items[count - 1] : NULL;

        if (!last || has_pid(&last->holder, grown->holder.pid) || compare_names(last, grown) != 0) {
            list->items[count++] = *grown;
            continue;
        }
        ARRAY_ADD(&last->holder.other_pids, MAX_PIDS, grown->holder.pid);
        merge_roles(&last->holder, &grown->holder);
        absorb(last, grown);
    }
    list->count = count;
}
