#include "explain/python/role.h"

#include <string.h>

#include "base/text.h"
#include "explain/python/lookup.h"
#include "explain/python/references.h"
#include "remote/torch.h"

#define PYBIND_VALUE 16

static void keep_reference(void *first, const struct reference *reference)
{
    *(struct reference *)first = *reference;
}

/* The oldest process group is the world. It has its rank just before its size, which we know. */
static int64_t rank_of(struct python *python)
{
    uint64_t groups =
        python_global(python, "torch.distributed.distributed_c10d", "_pg_group_ranks");
    struct reference world = {0};
    struct torch torch = {0};
    int64_t rank = -1;

    python_visit_items(python, groups, python_type_of(python, groups), OLDEST_ITEMS, 1,
                       &(struct visitor){keep_reference, &world});
    torch_read_through(&torch, python->memory);

    int64_t size = python_length(python, world.target, python_type_of(python, world.target));
    uint64_t group = python_word(python, world.label + PYBIND_VALUE);

    for (uint64_t at = 16; at <= 48 && rank < 0 && torch_is(&torch, group, TORCH_PROCESS_GROUP);
         at += 8) {
        uint32_t candidate = memory_u32(python->memory, group + at);

        if (memory_u32(python->memory, group + at + 4) == size && candidate < size)
            rank = candidate;
    }
    torch_read_through(&torch, NULL);
    return rank;
}

char *python_role(struct python *python)
{
    uint64_t info = python_global(python, "torch.utils.data._utils.worker", "_worker_info");
    int64_t worker = python_small_int(python, python_attribute(python, info, "id"));
    uint64_t parent = python_global(python, "multiprocessing.process", "_parent_process");
    int64_t rank = rank_of(python);
    char role[64] = "";

    if (rank >= 0)
        text_format(role, sizeof(role), "rank %ld", rank);
    if (worker >= 0)
        text_append(role, sizeof(role), "%sDataLoader worker %ld", *role ? ", " : "", worker);
    if (!*role && python_is(python, parent, PYTHON_OTHER))
        text_copy(role, sizeof(role), "worker");
    return *role ? strdup(role) : NULL;
}
