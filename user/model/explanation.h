/*
 * What `explain` found: where the memory that stays is allocated, and what holds it. Every pointer
 * is owned by the struct that it is in. A string is NULL, and a number NAN, where it is unknown.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

#include "base/array.h"
#include "base/macros.h"

enum evidence { EVIDENCE_ALLOCATED, EVIDENCE_FIRST_TOUCHED, EVIDENCE_COUNT };

enum site_memory {
    SITE_MALLOC,
    SITE_ANONYMOUS, /* Python's small objects and raw mappings */
    SITE_SHARED,
    SITE_COPY_ON_WRITE,
    SITE_DEVICE,
    SITE_MEMORY_COUNT,
};

struct frame {
    char *function;
    char *file;
    int line;     /* 0 if unknown */
    char *module; /* The executable or library; NULL in a Python frame */
};

struct stack {
    double bytes_per_second;
    struct frame *frames; /* Innermost first */
    size_t depth;
};

struct site {
    pid_t pid;
    double bytes_per_second;
    double share; /* Of all sites, 0 to 1 */
    enum evidence evidence;
    enum site_memory memory;
    struct frame where;            /* The innermost frame in the user's own code */
    char *source;                  /* The text of that line */
    ARRAY_OF(struct stack) stacks; /* Largest first; their rates add up to the site's */
};

/* A Python container that grew. */
struct holder {
    pid_t pid;
    char *name;     /* "trainer.callbacks[0].outputs" */
    char *function; /* Set where the name starts at a local or a closure's variable */
    char *file;     /* Where the name is defined */
    char *type;
    char *item_type; /* What its newest items are */
    double items;
    double items_per_second;
    double bytes_per_item; /* Only what Python itself stores: not a tensor's data */
};

/* A Python type whose instances multiplied. */
struct growing_type {
    pid_t pid;
    char *name;
    double instances;
    double instances_per_second;
};

enum holder_search { HOLDERS_NOT_SOUGHT, HOLDERS_PARTIAL, HOLDERS_COMPLETE, HOLDER_SEARCH_COUNT };

struct sentences {
    ARRAY_OF(char *);
};

struct explanation {
    pid_t pid;
    char *comm;
    size_t process_count;
    double seconds;
    double burst_seconds;           /* The longest use of allocator probes; 0 if there was none */
    bool cut_short;                 /* No sites then means "cannot tell" */
    double growth_bytes_per_second; /* Of host memory, over all the processes */
    double explained_share;         /* How much of that the sites add up to, 0 to 1 */
    ARRAY_OF(struct site) sites;    /* Largest first */
    enum holder_search holder_search;
    ARRAY_OF(struct holder) holders;     /* The likeliest first */
    ARRAY_OF(struct growing_type) types; /* Fastest first */
    struct sentences hints;              /* Likely causes, and what to do */
    struct sentences notes;              /* What the evidence lacks */
};

/* Frees the explanation and all that it owns. Like the next four, it takes a zeroed one too. */
void explanation_free(struct explanation *explanation);
void site_release(struct site *site);
void stack_release(struct stack *stack);
void holder_release(struct holder *holder);
void frame_release(struct frame *frame);

/* A copy that owns its strings. */
struct frame frame_copy(const struct frame *frame);

/* "train.py:29 in read_ahead", not escaped. Returns `out`. */
char *frame_describe(char *out, size_t size, const struct frame *frame, bool whole_path);

/* Adds the sentence unless it is there already, or the list is full. */
void sentences_add(struct sentences *sentences, const char *format, ...) PRINTF_LIKE(2);
void sentences_release(struct sentences *sentences);

/* The names in JSON, by enum value. */
extern const char *const evidence_names[EVIDENCE_COUNT];
extern const char *const site_memory_names[SITE_MEMORY_COUNT];
extern const char *const holder_search_names[HOLDER_SEARCH_COUNT];
