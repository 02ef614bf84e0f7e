/* Puts the evidence on all of a job's processes together, into one explanation. */
#pragma once

#include "explain/capture/capture.h"
#include "explain/rank/hints.h"
#include "explain/target/sources.h"

/* The caller sets the first two, zeroes the rest, and releases `sources`. */
struct assembly {
    struct explanation *explanation;
    struct capture *capture;
    struct sources sources;
    struct hint_evidence hints;
    struct heap_findings *heaps[WATCHER_MAX_HEAPS];
    size_t heap_count, unfinished_heap_count;
    bool is_partial;
    double free_bytes_per_second;
    struct {
        double total, most; /* Bytes per second, of the sites that were too slow to count */
        char place[512];
    } trickle;
};

/* Each process's sites, and the job's growth. */
void assembly_add_sites(struct assembly *assembly);

/* The totals of the pools on GPUs, or why they are unknown. */
void assembly_add_pools(struct assembly *assembly);

/* After the sites, since a holder must fit what stays. It may correct sites, or add some. */
void assembly_add_holders(struct assembly *assembly);

/* Last: quotes the sites that are left, and gives them their roles. */
void assembly_label_sites(struct assembly *assembly);
