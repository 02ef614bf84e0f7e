/*
 * One process's stacks, by the hashes that the probes gave them. Frames belong to the table, and
 * equal frames are one and the same.
 */
#pragma once

#include "bpf/explain/records.h"
#include "explain/python/objects.h"
#include "explain/target/target.h"
#include "model/explanation.h"

#define STACKS_MAX_FRAMES 256

struct stacks;

/* Borrows the target. */
struct stacks *stacks_new(const struct target *target);
void stacks_free(struct stacks *stacks);

/* Call it when the target's regions have been read again. */
void stacks_regions_changed(struct stacks *stacks);

/* Call these soon, while the code that the frames point to is still there. */
void stacks_add_python(struct stacks *stacks, struct python *python,
                       const struct explain_python_stack *record);
void stacks_add_native(struct stacks *stacks, const struct explain_native_stack *record);

/* Innermost first: native frames as far as the interpreter, then Python's. Returns how many. */
size_t stacks_frames(struct stacks *stacks, const struct explain_trace *trace,
                     const struct frame *frames[STACKS_MAX_FRAMES]);

/* The innermost frame in the user's own code, or the nearest thing to it. Never NULL. */
const struct frame *stacks_headline(struct stacks *stacks, const struct explain_trace *trace);

/* Whether the headline is an import statement, which runs once. */
bool stacks_is_import(struct stacks *stacks, const struct explain_trace *trace);

/* NULL if the stack has no Python frame. */
const struct frame *stacks_innermost_python(struct stacks *stacks,
                                            const struct explain_trace *trace);

/* Whether it waits in backward() or the like, while PyTorch's own threads do the work. */
bool stacks_awaits_autograd(struct stacks *stacks, const struct explain_trace *trace);

/* Whether it passes through the compiler of PyTorch, JAX or the like. */
bool stacks_is_compiling(struct stacks *stacks, const struct explain_trace *trace);

/* The same by its native frames, whose symbols take time to read. */
bool stacks_is_compiling_natively(struct stacks *stacks, const struct explain_trace *trace);

/* Whether it is known to be of another thread than the process's first. */
bool stacks_is_worker_thread(struct stacks *stacks, const struct explain_trace *trace);
