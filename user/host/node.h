/* The node as a whole. */
#pragma once

#include "model/job.h"

#define BOOT_ID_SIZE 40

struct node_memory {
    double total_bytes;
    double available_bytes;
    double swap_free_bytes;
    double swap_used_bytes;
    double shmem_bytes;
    double unreclaimable_slab_bytes;
};

/* NAN where /proc/meminfo does not say. */
struct node_memory node_read_memory(void);

/* vm.max_map_count; NAN if it cannot be read. */
double node_read_max_mappings(void);

/* Differs after each reboot. Empty if unknown. */
void node_read_boot_id(char id[BOOT_ID_SIZE]);

void node_read_name(char name[HOST_SIZE]);

/* How many processes the kernel has killed for lack of memory since boot; NAN if unknown. */
double node_read_oom_kills(void);
