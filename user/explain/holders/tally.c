#include "explain/holders/tally.h"

#include "remote/autograd.h"

#define TENSOR_BYTES  208 /* A TensorImpl and a StorageImpl, with malloc's header */
#define STORAGE_BYTES 112
#define MAX_SPANS     16384
#define MIN_SPAN      256  /* Smaller storages are told apart by their first address alone */
#define LATE_READS    1000 /* Once the budget is spent */
#define MAX_NODES     (1 << 20)

struct nodes {
    ARRAY_OF(struct autograd_node);
};

struct graph_walk {
    struct tally *tally;
    struct nodes pending, visited;
    size_t first_input; /* In `pending`, of the node being visited */
};

void tally_release(struct tally *tally)
{
    address_set_release(&tally->seen);
    for (int place = 0; place < SIZE_DEVICES; place++)
        spans_clear(&tally->spans[place]);
}

void tally_add_overhead(struct tally *tally, double bytes)
{
    tally->size.of[SIZE_BYTES] += tally->times * bytes;
}

/* Tensors that were made from overlapping arrays have storages that overlap. */
static uint64_t new_bytes(struct tally *tally, struct spans *spans, struct storage storage)
{
    struct span span = {storage.data, storage.data + storage.bytes};
    /* No object is at an odd address. */
    bool is_first =
        address_set_add(&tally->seen, ((uint64_t)storage.device << 48 ^ span.start) << 1 | 1);
    uint64_t before = spans->bytes;

    if (storage.bytes >= MIN_SPAN && spans->count < MAX_SPANS && !spans_add(spans, span))
        return spans->bytes - before;
    return is_first && !spans_first_overlap(spans, span) ? storage.bytes : 0;
}

double tally_add_storage(struct tally *tally, struct storage storage)
{
    int place = size_device_place(&tally->context->devices, storage.device);

    tally->has_unsized_tensor |= place < 0;
    if (place < 0 || !storage.bytes)
        return 0;

    double bytes = tally->times * (double)new_bytes(tally, &tally->spans[place], storage);

    tally->size.of[SIZE_BYTES + place] += bytes;
    tally->size.of[SIZE_DATA + place] += bytes;
    if (bytes > 0 && storage.bytes >= 4 * KIB)
        tally->newest.addresses[tally->newest.count++ % TALLY_NEWEST] = storage.data;
    return bytes;
}

/* The same, with what PyTorch keeps beside it. */
static double add_tensor_storage(struct tally *tally, const struct tensor *tensor)
{
    double bytes = tally_add_storage(tally, tensor->storage);

    tally->has_unsized_tensor |= !tensor->is_sized;
    tally_add_overhead(tally, TENSOR_BYTES + (bytes > 0 ? STORAGE_BYTES : 0));
    return bytes;
}

static bool is_weight(const struct tally *tally, const struct tensor *tensor)
{
    return address_set_has(&tally->context->weights, tensor->storage.data);
}

static void add_saved(void *context, uint64_t address)
{
    struct tally *tally = context;
    struct tensor tensor = tensor_read(&tally->context->torch, address);

    if (address_set_add(&tally->seen, address) && !is_weight(tally, &tensor))
        add_tensor_storage(tally, &tensor);
}

static void add_node(struct tally *tally, const struct autograd_node *node)
{
    double before = size_total(&tally->size, SIZE_BYTES);

    tally->has_unsized_tensor |= !node->bytes;
    tally_add_overhead(tally, (double)node->bytes);
    if (cpu_budget_overdrawn(&tally->context->budget))
        tally->has_unsized_tensor = true;
    else
        autograd_visit_saved(&tally->context->torch, node,
                             &(struct address_visitor){add_saved, tally});
    tally->size.of[SIZE_GRAPH] += size_total(&tally->size, SIZE_BYTES) - before;
    tally->size.of[SIZE_NODES] += tally->times;
}

/* The oldest input waits longest, so that a walk which is cut short has seen whole steps. */
static void note_input(void *context, uint64_t address)
{
    struct graph_walk *walk = context;
    struct autograd_node node;

    walk->tally->reads_left--;
    if (address_set_has(&walk->tally->seen, address) ||
        !autograd_read(&walk->tally->context->torch, address, &node) ||
        !address_set_add(&walk->tally->seen, address))
        return;

    struct autograd_node *added = ARRAY_ADD(&walk->pending, MAX_NODES, node);
    struct autograd_node *first = added ? &walk->pending.items[walk->first_input] : NULL;

    if (added && node.sequence < first->sequence) {
        *added = *first;
        *first = node;
    }
}

/* Returns the depth of what was left unvisited. */
static uint64_t list_nodes(struct graph_walk *walk)
{
    struct tally *tally = walk->tally;
    uint64_t depth = 0;

    while (walk->pending.count && tally->reads_left > 0) {
        struct autograd_node node = walk->pending.items[--walk->pending.count];

        if (cpu_budget_spent(&tally->context->budget))
            tally->reads_left = MIN(tally->reads_left, LATE_READS);
        walk->first_input = walk->pending.count;
        if (ARRAY_ADD(&walk->visited, MAX_NODES, node))
            autograd_visit_inputs(&tally->context->torch, &node,
                                  &(struct address_visitor){note_input, walk});
    }
    tally->is_estimate |= walk->pending.count > 0;
    ARRAY_EACH(node, &walk->pending)
        depth = MAX(depth, node->depth);
    return depth;
}

static bool is_gained(const struct autograd_node *node, const struct graph_gain *gain)
{
    return gain && node->sequence > gain->sequence && node->sequence != UINT64_MAX;
}

/* Older nodes come first, so that what they share with newer ones does not count as gained. */
static void add_nodes(struct tally *tally, const struct nodes *nodes, struct graph_gain *gain)
{
    ARRAY_EACH(node, nodes) {
        if (!is_gained(node, gain))
            add_node(tally, node);
        if (gain && node->sequence == gain->sequence)
            gain->has_that_node = true;
    }
    if (!gain)
        return;
    size_add(&gain->size, &tally->size, -1);
    ARRAY_EACH(node, nodes)
        if (is_gained(node, gain))
            add_node(tally, node);
    size_add(&gain->size, &tally->size, 1);
}

/* Two variables whose graphs both go back to it hold one graph. */
static void note_oldest_node(struct tally *tally, const struct nodes *nodes)
{
    const struct autograd_node *oldest = nodes->items;

    ARRAY_EACH(node, nodes)
        oldest = node->sequence < oldest->sequence ? node : oldest;
    if (oldest && oldest->sequence != UINT64_MAX)
        tally->newest.addresses[tally->newest.count++ % TALLY_NEWEST] = oldest->address;
}

static void add_graph(struct tally *tally, uint64_t root, struct graph_gain *gain)
{
    struct graph_walk walk = {.tally = tally};
    struct size part = {0};

    tally->has_unsized_tensor |=
        !autograd_read(&tally->context->torch, root, &(struct autograd_node){0});
    note_input(&walk, root);

    double depth = walk.pending.count ? (double)walk.pending.items->depth : 0;
    double depth_left = (double)list_nodes(&walk), walked = MAX(depth - depth_left, 1);

    size_add(&part, &tally->size, -1);
    add_nodes(tally, &walk.visited, gain);
    size_add(&part, &tally->size, 1);
    /* The steps that were not reached are taken to be like those that were. */
    if (depth_left > 0 && gain) {
        size_add(&tally->size, &part, depth_left / walked);
        size_add(&gain->size, &part, MAX(depth_left - (double)gain->depth, 0) / walked);
        gain->has_that_node = true;
    }
    note_oldest_node(tally, &walk.visited);
    free(walk.pending.items);
    free(walk.visited.items);
}

void tally_add_tensor(struct tally *tally, uint64_t address, struct graph_gain *gain)
{
    struct torch *torch = &tally->context->torch;
    struct tensor tensor = tensor_read(torch, address);
    struct tensor gradient = tensor_read(torch, tensor.gradient);

    if (address && !address_set_add(&tally->seen, address))
        return;

    double bytes = add_tensor_storage(tally, &tensor);

    bytes += tensor.gradient ? add_tensor_storage(tally, &gradient) : 0;
    tally->size.of[SIZE_VIEWED] += tally->times * (tensor.viewed_bytes + gradient.viewed_bytes);
    tally->size.of[SIZE_WEIGHTS] += is_weight(tally, &tensor) ? bytes : 0;
    if (tensor.node)
        add_graph(tally, tensor.node, gain);
}

bool newest_data_is_shared(const struct newest_data *a, const struct newest_data *b)
{
    for (size_t i = 0; i < MIN(a->count, TALLY_NEWEST); i++)
        for (size_t j = 0; j < MIN(b->count, TALLY_NEWEST); j++)
            if (a->addresses[i] == b->addresses[j])
                return true;
    return false;
}
