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
#include "model/reading.h"

enum evidence {
    EVIDENCE_ALLOCATED,
    EVIDENCE_FIRST_TOUCHED,
    EVIDENCE_HOLDER, /* The line that stores the objects, where first touches blamed another */
    EVIDENCE_COUNT,
};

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
    int cell;     /* Its number, if the file is a notebook's cell; otherwise 0 */
};

struct stack {
    double bytes_per_second;
    struct frame *frames; /* Innermost first */
    size_t depth;
};

struct site {
    pid_t pid;
    char *role; /* "rank 3", "DataLoader worker 0" */
    bool on_worker_thread;
    double bytes_per_second;
    double share; /* Of all sites, 0 to 1 */
    enum evidence evidence;
    enum site_memory memory;
    char device[DEVICE_SIZE];      /* "cuda:0" for blocks in a GPU's pool; otherwise empty */
    struct frame where;            /* The innermost frame in the user's own code */
    char *source;                  /* The text of that line */
    ARRAY_OF(struct stack) stacks; /* Largest first; their rates add up to the site's */
    /* The function in a library that allocates most of it, and a few callers. May be empty. */
    struct stack native;
};

struct quoted_line {
    struct frame where; /* With no file where it is unknown */
    char *source;
    bool is_from_source; /* Found by reading the code, and not seen to run */
};

struct device_bytes {
    char device[24]; /* "cpu", "cuda:0" */
    double bytes, bytes_per_second;
    double data_bytes; /* The part in storages, arrays, strings and buffers */
};

/* What most of a holder's bytes come of. */
enum holding {
    HOLDING_ITEMS,
    HOLDING_VIEWS,  /* Small views of large storages */
    HOLDING_FRAMES, /* The variables of functions that have returned */
    HOLDING_VALUE,  /* One tensor, array or string */
    HOLDING_GRAPH,
    HOLDING_CYCLES, /* Garbage that waits for the collector */
    HOLDING_WEIGHTS,
    HOLDING_COUNT,
};

/* A Python variable or attribute, and the memory that it keeps alive. */
struct holder {
    pid_t pid;
    ARRAY_OF(pid_t) other_pids; /* With a holder just like it. The figures are the sums */
    char *role;
    char *name;       /* "trainer.callbacks[0].outputs" */
    char *function;   /* Set where the name starts at a local or a closure's variable */
    char *class_name; /* Set where the name starts at `self` */
    char *file;       /* Where the name is defined */
    char *type;
    enum holding holding;
    char *item_type; /* What its newest items are */
    double items, items_per_second, max_items;
    double bytes_per_item; /* Only what Python itself stores: not a tensor's data */
    double bytes, bytes_per_second;
    bool is_estimate;   /* From a sample, since it has too much to read */
    char *unsized_type; /* Of objects in it whose data is left out, since its size is unknown */
    ARRAY_OF(struct device_bytes) memory;
    double graph_nodes, graph_bytes; /* Weights are no part of a graph */
    double weight_bytes;
    double viewed_bytes;                /* What its tensors and arrays show of their data */
    struct quoted_line kept_at;         /* The user's innermost line that stores into it */
    struct quoted_line kept_in_library; /* The innermost line, if that is another */
};

/* A Python type whose instances multiplied. */
struct growing_type {
    pid_t pid;
    char *name;
    double instances;
    double instances_per_second;
};

/* One process's pool on one GPU, at the end of the run. A rate is NAN unless it is clear. */
struct explained_pool {
    pid_t pid;
    char device[DEVICE_SIZE]; /* "cuda:0" */
    char uuid[DEVICE_SIZE];
    double allocated_bytes, allocated_bytes_per_second;
    double reserved_bytes, reserved_bytes_per_second;
    bool is_fragmenting;
};

enum holder_search { HOLDERS_NOT_SOUGHT, HOLDERS_PARTIAL, HOLDERS_COMPLETE, HOLDER_SEARCH_COUNT };

struct sentences {
    ARRAY_OF(char *);
};

struct version {
    char name[32], number[48]; /* "PyTorch", "2.5.1+cu124" */
};

struct versions {
    ARRAY_OF(struct version);
};

struct explanation {
    pid_t pid;
    char *comm;
    char *script;
    struct versions versions;
    double viewer_uid; /* The user who may read every process that was looked into */
    bool lacks_probes; /* So no site can have been seen */
    bool was_starting;
    char *role;
    size_t process_count;
    double seconds;
    double burst_seconds;           /* The longest that allocations were recorded; 0 if never */
    bool cut_short;                 /* No sites then means "cannot tell" */
    double growth_bytes_per_second; /* Of host memory, over all the processes */
    /* The parts of that growth, which add up to it. */
    double held_bytes_per_second, free_bytes_per_second, unexplained_bytes_per_second;
    double explained_share;                /* How much of the growth the sites add up to, 0 to 1 */
    ARRAY_OF(struct site) sites;           /* Largest first */
    ARRAY_OF(struct explained_pool) pools; /* Those that grow first */
    enum holder_search holder_search;
    ARRAY_OF(struct holder) holders;     /* Those that grow, fastest first */
    ARRAY_OF(struct holder) largest;     /* Whether they grow or not */
    ARRAY_OF(struct growing_type) types; /* Fastest first */
    struct sentences hints;              /* Likely causes, and what to do */
    char *next;                          /* What to try, where the answer is not settled */
    struct sentences notes;              /* What the evidence lacks */
};

/* Frees the explanation and all that it owns. Like the next four, it takes a zeroed one too. */
void explanation_free(struct explanation *explanation);
void site_release(struct site *site);
void stack_release(struct stack *stack);
void holder_release(struct holder *holder);
void frame_release(struct frame *frame);

/* One of which nothing is known yet. */
struct holder holder_unknown(void);

/* Its entry for that device, which is added if need be. NULL if memory is short. */
struct device_bytes *holder_memory_on(struct holder *holder, const char *device);

/* How fast it grows on the host; 0 if that is unknown. */
double holder_host_rate(const struct holder *holder);

/* What it has in storages, arrays, strings and buffers, on all devices. */
double holder_data_bytes(const struct holder *holder);

/* "`total` in validate()", not escaped. Returns `out`. */
char *holder_describe(char *out, size_t size, const struct holder *holder);

bool frame_same_line(const struct frame *a, const struct frame *b);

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
extern const char *const holding_names[HOLDING_COUNT];
extern const char *const holder_search_names[HOLDER_SEARCH_COUNT];
