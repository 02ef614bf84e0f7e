#include "explain/capture/pool_probe.h"

#include <errno.h>
#include <unistd.h>

#include "explain/capture/prologue.h"
#include "explain/target/image.h"

/* Whole names, which spell out the arguments. The totals were signed at first. */
static const char *const symbols[HOOK_COUNT][2] = {
    [HOOK_POOL_BLOCK] = {"_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE",
                         "_ZN3c1027reportMemoryUsageToProfilerEPvlllNS_6DeviceE"},
    [HOOK_POOL_OOM] = {"_ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE",
                       "_ZN3c1027reportOutOfMemoryToProfilerElllNS_6DeviceE"},
    [HOOK_TENSOR_NEW] = {"_ZN3c1025ProfiledCPUMemoryReporter3NewEPvm"},
    [HOOK_TENSOR_DELETE] = {"_ZN3c1025ProfiledCPUMemoryReporter6DeleteEPv"},
};

int pool_probe_find(struct pool_probe *probe, const struct target *target, enum hook hook)
{
    const struct region *library = target_library(target, "libc10.so");
    struct image image;
    int err = library ? image_open(&image, target, library) : -ENOENT;

    if (err)
        return err;

    uint64_t value = 0;

    for (size_t i = 0; i < ARRAY_SIZE(symbols[hook]) && symbols[hook][i] && !value; i++)
        value = image_symbol(&image, symbols[hook][i]);

    uint64_t offset = image_code_offset(&image, value);
    struct prologue prologue = prologue_read(image.fd, offset, false);

    *probe = (struct pool_probe){hook, offset ? dup(image.fd) : -1, offset + prologue.skipped_bytes,
                                 prologue.is_single_stepped};
    err = !offset ? -ENOENT : probe->fd < 0 ? -errno : 0;
    image_close(&image);
    return err;
}

int pool_probe_attach(const struct pool_probe *probe, struct tracer *tracer, pid_t pid,
                      struct uprobes *uprobes)
{
    return uprobes_attach(uprobes, &(struct uprobe_request){
                                       .program = tracer_program(tracer, probe->hook),
                                       .multi_link = tracer_status(tracer).multi_links,
                                       .pid = pid,
                                       .file_fd = probe->fd,
                                       .offsets = &probe->offset,
                                       .count = 1,
                                   });
}
