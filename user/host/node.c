#include "host/node.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "host/fields.h"

struct node_memory node_read_memory(void)
{
    char text[8192];

    file_read(text, sizeof(text), "/proc/meminfo");
    return (struct node_memory){
        .total_bytes = field_number(text, "MemTotal:"),
        .available_bytes = field_number(text, "MemAvailable:"),
        .swap_free_bytes = field_number_or_zero(text, "SwapFree:"),
        .swap_used_bytes =
            field_number_or_zero(text, "SwapTotal:") - field_number_or_zero(text, "SwapFree:"),
        .shmem_bytes = field_number(text, "Shmem:"),
        .unreclaimable_slab_bytes = field_number(text, "SUnreclaim:"),
    };
}

double node_read_max_mappings(void)
{
    char text[32];

    return file_read(text, sizeof(text), "/proc/sys/vm/max_map_count") > 0 ? strtod(text, NULL)
                                                                           : NAN;
}

void node_read_boot_id(char id[BOOT_ID_SIZE])
{
    file_read(id, BOOT_ID_SIZE, "/proc/sys/kernel/random/boot_id");
    id[strcspn(id, "\n")] = '\0';
}

void node_read_name(char name[HOST_SIZE])
{
    if (gethostname(name, HOST_SIZE))
        *name = '\0';
}

double node_read_oom_kills(void)
{
    char text[16384];

    file_read(text, sizeof(text), "/proc/vmstat");
    return field_number(text, "oom_kill");
}
