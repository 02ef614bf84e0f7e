/* One node of a PyTorch autograd graph in another process. */
#pragma once

#include "remote/torch.h"

struct autograd_node {
    uint64_t address;
    uint64_t sequence; /* Higher in nodes that the same thread made later */
    uint64_t depth;    /* The longest path below it */
    uint64_t bytes;    /* Its own, without what it saves. 0 if unknown, and then so is that */
};

struct address_visitor {
    void (*visit)(void *context, uint64_t address);
    void *context;
};

/* False unless a node is at `address`, and its layout is understood. */
bool autograd_read(struct torch *torch, uint64_t address, struct autograd_node *node);

/* The nodes that come before it. They are not yet checked. */
void autograd_visit_inputs(struct torch *torch, const struct autograd_node *node,
                           const struct address_visitor *visitor);

/* The TensorImpl of each tensor that it has saved for the backward pass. */
void autograd_visit_saved(struct torch *torch, const struct autograd_node *node,
                          const struct address_visitor *visitor);
