#include "model/job.h"

#include <string.h>

#include "base/text.h"

bool same_job(const struct job_key *a, const struct job_key *b)
{
    return a->kind == b->kind && strcmp(a->id, b->id) == 0;
}

const char *job_kind_name(enum job_kind kind)
{
    static const char *const names[JOB_KIND_COUNT] = {"tree",      "slurm", "pod",
                                                      "container", "unit",  "node"};

    return names[kind];
}

const char *limit_kind_name(enum limit_kind kind)
{
    static const char *const names[LIMIT_KIND_COUNT] = {NULL,     "given",   "cgroup",     "node",
                                                        "device", "dev_shm", "descriptors"};

    return names[kind];
}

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
        return text_format(out, size, "%s %s", job_kind_name(key->kind), key->id);
    }
}

struct limit tighter_limit(struct limit a, struct limit b)
{
    if (a.kind == LIMIT_NONE || b.kind == LIMIT_NONE)
        return a.kind == LIMIT_NONE ? b : a;
    return b.headroom_bytes < a.headroom_bytes ? b : a;
}
