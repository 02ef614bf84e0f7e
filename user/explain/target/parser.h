/*
 * Asks confined child processes about targets' ELF files, and opens for them the files that they
 * need. Targets with different rights never share one. Use it from one thread.
 */
#pragma once

#include "base/array.h"
#include "explain/native/messages.h"
#include "explain/target/target.h"
#include "model/explanation.h"

/* Starts zeroed. Each parser starts when it is first needed, and one that fails stays down. */
struct parsers {
    ARRAY_OF(struct parser *) list;
    uint32_t space_count;
    bool any_failed;
};

/* Ends them all. It can be used again, though no address space that it knew can. */
void parsers_stop(struct parsers *parsers);

/* 0 if there is no answer. */
uint64_t parser_ask_of_file(const struct target *target, int fd, struct parser_header question,
                            const char *text);

/* A target's addresses, as its parser knows them. */
struct address_space {
    const struct target *target;
    uint32_t number;
    bool is_current; /* Clear it when the target's regions have been read again */
};

struct address_space parser_new_space(const struct target *target);

/* Innermost first. Returns how many there are, which is at least 1. */
size_t parser_unwind(struct address_space *space, const struct explain_native_stack *stack,
                     uint64_t pcs[UNWIND_MAX_DEPTH]);

/*
 * Calls `emit` for the function at `pc`, and then for each that it was inlined into; not at all for
 * an address outside every module. The frame's strings are borrowed.
 */
void parser_describe(struct address_space *space, uint64_t pc,
                     void (*emit)(void *context, const struct frame *), void *context);
