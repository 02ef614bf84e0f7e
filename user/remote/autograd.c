#include "remote/autograd.h"

#include "base/text.h"

#define MAX_EDGES       65536
#define MAX_SAVED       4096
#define MAX_DEPTH       (1ULL << 40)
#define MIN_NODE_BYTES  320
#define MAX_BODY_BYTES  1024 /* Of a custom function's Python object */
#define MIN_SAVED_BYTES 64   /* A SavedVariable's size lies between these */
#define MAX_SAVED_BYTES 128

/* Back from a node's edges. */
enum { EDGES_TO_SEQUENCE = 72, EDGES_TO_DEPTH = 64 };

/* In a Python object, and in its type. */
enum { OBJECT_TYPE = 8, TYPE_NAME = 24, TYPE_BASIC_SIZE = 32 };

struct vector {
    uint64_t begin, end, capacity_end;
};

static bool read_vector(struct torch *torch, uint64_t address, struct vector *vector)
{
    return memory_read(torch->classes.memory, address, vector, sizeof(*vector)) &&
           vector->begin % 8 == 0 && vector->begin < vector->end &&
           vector->end <= vector->capacity_end;
}

static uint64_t edge_bytes(struct torch *torch, uint64_t node)
{
    return cxx_is(&torch->classes, node, TORCH_COUNTED) ? 16 : 24;
}

/* The edges are a vector of nothing but nodes, the deepest of which is one less deep than this. */
static bool are_edges(struct torch *torch, uint64_t node, uint32_t offset)
{
    uint64_t stride = edge_bytes(torch, node), depth = 0;
    struct vector edges;

    if (!read_vector(torch, node + offset, &edges) || (edges.end - edges.begin) % stride ||
        (edges.end - edges.begin) / stride > MAX_EDGES)
        return false;
    for (uint64_t at = edges.begin; edges.end - at >= stride; at += stride) {
        uint64_t input = torch_word(torch, at);

        if (input && !torch_is(torch, input, TORCH_NODE))
            return false;
        if (input)
            depth = MAX(depth, torch_word(torch, input + offset - EDGES_TO_DEPTH) + 1);
    }
    return depth && depth == torch_word(torch, node + offset - EDGES_TO_DEPTH);
}

bool autograd_read(struct torch *torch, uint64_t address, struct autograd_node *node)
{
    uint32_t *edges = &torch->layout.node_edges;

    if (!torch_is(torch, address, TORCH_NODE))
        return false;
    for (uint32_t offset = EDGES_TO_SEQUENCE + 8; offset < 192 && !*edges; offset += 8)
        *edges = are_edges(torch, address, offset) ? offset : 0;
    *node = (struct autograd_node){
        .address = address,
        .sequence = torch_word(torch, address + *edges - EDGES_TO_SEQUENCE),
        .depth = torch_word(torch, address + *edges - EDGES_TO_DEPTH),
        .bytes = cxx_class_object_bytes(&torch->classes, cxx_class_of(&torch->classes, address),
                                        MIN_NODE_BYTES),
    };
    return *edges && node->depth < MAX_DEPTH;
}

void autograd_visit_inputs(struct torch *torch, const struct autograd_node *node,
                           const struct address_visitor *visitor)
{
    uint64_t stride = edge_bytes(torch, node->address);
    struct vector edges;

    if (!read_vector(torch, node->address + torch->layout.node_edges, &edges))
        return;
    for (uint64_t i = 0; i < MIN((edges.end - edges.begin) / stride, MAX_EDGES); i++)
        visitor->visit(visitor->context, torch_word(torch, edges.begin + i * stride));
}

/* A SavedVariable begins with its tensor, and then a shared pointer that is nearly always null. */
static bool is_saved_variable(struct torch *torch, uint64_t at, bool may_be_empty)
{
    uint64_t words[3];

    if (!memory_read(torch->classes.memory, at, words, sizeof(words)) || words[1] || words[2])
        return false;
    return may_be_empty ? !words[0] || cxx_is(&torch->classes, words[0], TORCH_TENSOR)
                        : torch_is(torch, words[0], TORCH_TENSOR);
}

/* Any three pointers in order look like a vector, so every element must fit. 0 if none does. */
static uint64_t saved_variable_stride(struct torch *torch, const struct vector *vector)
{
    uint64_t length = vector->end - vector->begin;

    for (uint64_t stride = MIN_SAVED_BYTES; stride <= MAX_SAVED_BYTES; stride += 8) {
        uint64_t at = 0;

        if (length % stride || (vector->capacity_end - vector->begin) % stride ||
            length / stride > MAX_SAVED)
            continue;
        while (at < length && is_saved_variable(torch, vector->begin + at, true))
            at += stride;
        if (at == length)
            return stride;
    }
    return 0;
}

static void visit_fields(struct torch *torch, uint64_t first, uint64_t bytes,
                         const struct address_visitor *visitor)
{
    for (uint64_t offset = 0; offset + sizeof(struct vector) <= bytes; offset += 8) {
        struct vector vector;
        uint64_t stride =
            read_vector(torch, first + offset, &vector) ? saved_variable_stride(torch, &vector) : 0;

        if (is_saved_variable(torch, first + offset, false))
            visitor->visit(visitor->context, torch_word(torch, first + offset));
        for (uint64_t at = vector.begin; stride && at < vector.end; at += stride)
            if (is_saved_variable(torch, at, false))
                visitor->visit(visitor->context, torch_word(torch, at));
    }
}

/* A custom or compiled function saves in its Python `ctx`, whose type is NAMEBackward. */
static void visit_context(struct torch *torch, uint64_t object,
                          const struct address_visitor *visitor)
{
    uint64_t type = torch_word(torch, object + OBJECT_TYPE);
    char name[256];

    if (memory_text(torch->classes.memory, torch_word(torch, type + TYPE_NAME), name,
                    sizeof(name)) &&
        text_ends_with(name, "Backward"))
        visit_fields(torch, object, MIN(torch_word(torch, type + TYPE_BASIC_SIZE), MAX_BODY_BYTES),
                     visitor);
}

static void visit_own_saved(struct torch *torch, const struct autograd_node *node,
                            const struct address_visitor *visitor)
{
    uint64_t after_edges = torch->layout.node_edges + sizeof(struct vector);
    bool is_python = torch_is(torch, node->address, TORCH_PYTHON_NODE);

    /* That one has the parameter itself, which it does not keep alive. */
    if (node->bytes <= after_edges || torch_is(torch, node->address, TORCH_ACCUMULATE_GRAD))
        return;
    visit_fields(torch, node->address + after_edges, node->bytes - after_edges, visitor);
    for (uint64_t offset = after_edges; is_python && offset < node->bytes; offset += 8)
        visit_context(torch, torch_word(torch, node->address + offset), visitor);
}

void autograd_visit_saved(struct torch *torch, const struct autograd_node *node,
                          const struct address_visitor *visitor)
{
    struct autograd_node inner;

    visit_own_saved(torch, node, visitor);
    if (!torch_is(torch, node->address, TORCH_COPY_SLICES))
        return;
    /* An operation in place on a view has its own node inside this one. */
    for (uint64_t offset = MIN_NODE_BYTES; offset < node->bytes; offset += 8)
        if (autograd_read(torch, torch_word(torch, node->address + offset), &inner))
            visit_own_saved(torch, &inner, visitor);
}
