#include "model/job.h"

#include <string.h>

#include "base/text.h"

bool same_job(const struct job_key *a, const struct job_key *b)
{
    return a->kind == b->kind && strcmp(a->id, b->id) == 0;
}

const char *const job_kind_names[] = {"tree", "slurm", "pod", "container", "unit", "node"};
const char *const limit_kind_names[] = {
    [LIMIT_GIVEN] = "given",
    [LIMIT_CGROUP] = "cgroup",
    [LIMIT_NODE] = "node",
    [LIMIT_DEVICE] = "device",
    [LIMIT_DEV_SHM] = "dev_shm",
    [LIMIT_DESCRIPTORS] = "descriptors",
    [LIMIT_CGROUP_HIGH] = "cgroup_high",
    [LIMIT_ADDRESS_SPACE] = "address_space",
    [LIMIT_DATA] = "data",
    [LIMIT_MAPPINGS] = "mappings",
    [LIMIT_PIDS] = "pids",
};

char *job_in_words(char *out, size_t size, const struct job_key *key)
{
    switch (key->kind) {
    case JOB_NODE:
        return text_copy(out, size, "the node");
    case JOB_SLURM:
        return text_format(out, size, "slurm job %s", key->id);
    case JOB_CONTAINER:
        return text_format(out, size, "container %.12s", key->id);
    case JOB_POD:
        return text_format(out, size, "pod %.8s", key->id);
    default:
        return text_format(out, size, "%s %s", job_kind_names[key->kind], key->id);
    }
}

struct limit tighter_limit(struct limit a, struct limit b)
{
    if (a.kind == LIMIT_NONE || b.kind == LIMIT_NONE)
        return a.kind == LIMIT_NONE ? b : a;
    return b.headroom_bytes < a.headroom_bytes ? b : a;
}
