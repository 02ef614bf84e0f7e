#include "explain/holders/cycles.h"

#include <string.h>

#include "explain/holders/measure.h"
#include "explain/holders/names.h"
#include "explain/python/lookup.h"

#define MAX_MEMBERS 256
#define MAX_LINKS   2048
#define MAX_ITEMS   64
#define MAX_OWNERS  256 /* An object with more is taken to be in use */

struct member {
    uint64_t address;
    const struct python_type *type;
    uint32_t owners; /* Less those that are members */
    bool is_used;
    int link; /* By which it was first reached */
};

struct link {
    struct reference reference;
    int from, to;
};

/* The objects near one sample, which is the first of them. */
struct cluster {
    struct look *look;
    struct member members[MAX_MEMBERS];
    struct link links[MAX_LINKS];
    int member_count, link_count, current;
};

bool cycles_collector_is_on(struct python *python)
{
    const struct python_layout *layout = python->runtime.layout;
    uint64_t threshold = python->runtime.gc + layout->gc_head_bytes, count = threshold + 4;

    if (layout->minor > 6)
        return memory_u32(python->memory, python->runtime.gc + layout->gc_enabled);
    /* 3.6 hides its switch, but only while that is off do new objects go past the threshold. */
    return memory_u32(python->memory, count) <= memory_u32(python->memory, threshold) + 1;
}

/* Negative for an object that cannot be part of a cycle of garbage, or does not fit. */
static int member_at(struct cluster *cluster, uint64_t address)
{
    struct python *python = &cluster->look->python;
    const struct python_type *type = python_type_of(python, address);
    uint32_t owners = memory_u32(python->memory, address);

    for (int i = 0; i < cluster->member_count; i++)
        if (cluster->members[i].address == address)
            return i;
    if (!type || !(type->flags & PYTHON_HAS_GC) || type->kind == PYTHON_TYPE ||
        type->kind == PYTHON_MODULE || owners > MAX_OWNERS ||
        cluster->member_count == MAX_MEMBERS || address_set_has(&cluster->look->named, address) ||
        address_set_has(&cluster->look->running, address))
        return -1;
    cluster->members[cluster->member_count] =
        (struct member){address, type, owners, false, cluster->link_count};
    return cluster->member_count++;
}

static void add_link(void *context, const struct reference *reference)
{
    struct cluster *cluster = context;
    int to = cluster->link_count < MAX_LINKS ? member_at(cluster, reference->target) : -1;

    if (to < 0)
        return;

    /* A variable that several closures share is one reference. */
    bool is_new = true;

    for (int i = 0; i < cluster->link_count; i++)
        is_new &= cluster->links[i].reference.field != reference->field;
    cluster->links[cluster->link_count++] = (struct link){*reference, cluster->current, to};
    cluster->members[to].owners -= is_new && cluster->members[to].owners > 0;
}

/* The collector's own test: is it out of reach of all that has an owner outside the cluster? */
static bool is_garbage(struct cluster *cluster, uint64_t sample)
{
    struct python *python = &cluster->look->python;
    const struct visitor visitor = {add_link, cluster};

    cluster->member_count = cluster->link_count = 0;
    memory_forget(python->memory);
    if (member_at(cluster, sample) < 0)
        return false;
    for (cluster->current = 0; cluster->current < cluster->member_count; cluster->current++) {
        const struct member *member = &cluster->members[cluster->current];

        python_visit_attributes(python, member->address, member->type, &visitor);
        python_visit_items(python, member->address, member->type, OLDEST_ITEMS, MAX_ITEMS,
                           &visitor);
    }
    for (int i = 0; i < cluster->member_count; i++)
        cluster->members[i].is_used = cluster->members[i].owners > 0;
    for (bool changed = true; changed;) {
        changed = false;
        for (const struct link *link = cluster->links; link < cluster->links + cluster->link_count;
             link++) {
            if (cluster->members[link->from].is_used && !cluster->members[link->to].is_used)
                changed = cluster->members[link->to].is_used = true;
        }
    }
    return !cluster->members[0].is_used;
}

/* By the first step of the shortest cycle that the user wrote, or else that has a name at all. */
static void name_cycle(struct cluster *cluster, struct grown *grown)
{
    struct python *python = &cluster->look->python;
    const struct link *link = cluster->links, *best = NULL;

    while (link->to != 0)
        link++;
    for (;; link = &cluster->links[cluster->members[link->from].link]) {
        enum reference_kind kind = link->reference.kind;
        const struct python_type *type = cluster->members[link->from].type;
        bool is_attribute = kind == REFERENCE_ATTRIBUTE || kind == REFERENCE_SLOT;
        bool own = is_attribute && python_module_is_own(python, python_class_module(python, type));

        if (own || (!grown->own && (kind == REFERENCE_VARIABLE ||
                                    (!best && is_attribute && type->flags & PYTHON_HEAP_TYPE))))
            best = link;
        grown->own |= own;
        if (link->from == 0)
            break;
    }
    if (best && best->reference.kind == REFERENCE_VARIABLE)
        grown->own = names_give_variable(python, &best->reference, &grown->holder);
    else if (best)
        names_give_in_class(python, cluster->members[best->from].type, &best->reference,
                            &grown->holder);
    grown->authored = grown->own;
}

/* Of the garbage in the cluster, how many objects have the type of the first. */
static int count_alike(const struct cluster *cluster)
{
    int count = 0;

    for (int i = 0; i < cluster->member_count; i++)
        count +=
            !cluster->members[i].is_used && cluster->members[i].type == cluster->members[0].type;
    return count;
}

static bool is_of_its_class(const struct holder *holder)
{
    return strcmp(holder->type ?: "", holder->class_name ?: "") == 0;
}

/* Each type in a cycle finds that same cycle. Returns whether the list has taken this one. */
static bool add_once(struct grown_list *list, struct grown *grown)
{
    const struct holder *holder = &grown->holder;

    ARRAY_EACH(other, list) {
        if (other->holder.holding != HOLDING_CYCLES ||
            strcmp(other->holder.name ?: "", holder->name ?: "") != 0 ||
            strcmp(other->holder.class_name ?: "", holder->class_name ?: "") != 0)
            continue;
        if (!is_of_its_class(holder))
            return false;
        holder_release(&other->holder);
        *other = *grown;
        return true;
    }
    return ARRAY_ADD(list, MAX_GROWN, *grown);
}

void cycles_describe(struct look *look, const struct python_type *type, double gain,
                     struct grown_list *list)
{
    struct cluster *cluster = malloc(sizeof(*cluster));
    struct grown grown = {holder_unknown(), .growth = GROWTH_DOUBTFUL};
    struct measure measure = measure_begin(look, THOROUGH);
    size_t samples = cluster ? MIN(type->sampled, PYTHON_SAMPLES) : 0, garbage = 0;
    struct size each = {0}, size = {0}, rate = {0};
    double instances = 0;

    for (size_t i = 0; i < samples; i++) {
        cluster->look = look;
        if (!is_garbage(cluster, type->samples[i]))
            continue;
        if (!garbage++)
            name_cycle(cluster, &grown);

        bool is_new = !address_set_has(&measure.tally.seen, type->samples[i]);

        measure_add(&measure, type->samples[i]);
        /* The first bears what they all share. */
        if (garbage == 1)
            size_add(&each, &measure.tally.size, -1);
        else if (is_new)
            instances += count_alike(cluster);
    }
    size_add(&each, &measure.tally.size, 1);
    /* Those that were there before the first look may be in use. */
    grown.holder.items =
        garbage && is_garbage(cluster, type->late_instance) ? (double)type->instances : gain;
    grown.holder.items_per_second =
        gain / MAX(look->seconds.at[LAST_LOOK] - look->seconds.at[0], 1e-3);
    grown.holder.type = strdup(type->name);
    grown.holder.holding = HOLDING_CYCLES;
    size_add(&size, &each, grown.holder.items / MAX(instances, 1));
    size_add(&rate, &each, grown.holder.items_per_second / MAX(instances, 1));
    measure.tally.is_estimate = true;
    measure_finish(&measure, &size, &rate, &grown);
    if (2 * garbage <= samples || instances == 0 || !add_once(list, &grown))
        holder_release(&grown.holder);
    free(cluster);
}
