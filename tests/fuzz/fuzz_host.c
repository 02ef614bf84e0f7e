/* The text of /proc and of cgroups, which other users' processes shape. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "device/uvm_driver.h"
#include "host/cgroup.h"
#include "host/gauges.h"
#include "host/identity.h"
#include "host/inspect.h"
#include "host/proc.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = calloc(1, size + 1);
    struct cgroup_membership membership;
    struct cgroup_mount mount = {.controller = "memory"};
    struct shm_mount shm = {0};
    struct proc_status status;
    struct proc_stat stat;
    struct proc_statm statm;
    struct sharing sharing;
    char name[NAME_SIZE];

    if (!text)
        return 0;
    memcpy(text, data, size);
    proc_parse_stat(text, &stat);
    proc_parse_statm(text, &statm);
    proc_parse_status(text, &status);
    inspect_parse_sharing(text, &sharing);
    inspect_name_from_cmdline(name, text, size);
    cgroup_parse_mount(text, &mount);
    gauges_parse_shm_mount(text, &shm);
    uvm_driver_parse_major(text);
    uvm_driver_layout(text);
    cgroup_parse_membership(text, size % 2 ? "/a/b" : "", &membership);

    struct identity identity = identity_from_cgroup(text);

    if (strncmp(membership.job_path, membership.process_path, strlen(membership.job_path)) != 0 ||
        MAX(identity.length, identity.parent_length) > strlen(text) ||
        (identity.job.kind == JOB_TREE) != !identity.job.id[0])
        abort();
    free(text);
    return 0;
}
