/*
 * A stand-in for libnvidia-ml.so.1. ENTRY_BYTES picks which driver's symbols it has: 16 (only the
 * oldest), 24, or 32 (early 535). Each call reads the file named by FAKE_NVML, a line a fact:
 *
 *   version TEXT | no_driver | hang | crash | lengthen (a list is longer at each call)
 *   denied (as in a container that has lost its devices) | no_mig_rights
 *   gpu UUID TOTAL | lost UUID | mig UUID TOTAL (an instance of the last gpu)
 *     (a TOTAL of 0 is a GPU that shares the node's memory)
 *   compute|mps|graphics PID BYTES [RATE SINCE] (on the last device; SINCE is on the boot clock)
 *
 * For each GPU that it holds, it keeps a memfd open that is named after the UUID.
 */
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#ifndef ENTRY_BYTES
#define ENTRY_BYTES 24
#endif

enum {
    SUCCESS,
    NOT_SUPPORTED = 3,
    NO_PERMISSION,
    NOT_FOUND = 6,
    TOO_SMALL,
    NO_DRIVER = 9,
    LOST = 15,
    UNKNOWN = 999,
};

struct device {
    char kind[16];
    char uuid[64];
    uint64_t total;
};

struct use {
    char list[16];
    const struct device *device;
    uint32_t pid;
    uint64_t bytes;
};

static struct {
    char version[64];
    bool no_driver;
    bool lengthen;
    bool denied;
    bool no_mig_rights;
    struct device devices[32];
    size_t device_count;
    struct use uses[2048];
    size_t use_count;
} node;

static int held[32];
static bool lists_gpus; /* Driver 580 lists none after NVML_INIT_FLAG_NO_ATTACH */

static void add_use(char words[][64])
{
    struct use *use = &node.uses[node.use_count++];
    struct timespec now;

    clock_gettime(CLOCK_BOOTTIME, &now);

    double age = (double)now.tv_sec + (double)now.tv_nsec / 1e9 - strtod(words[4], NULL);

    snprintf(use->list, sizeof(use->list), "%.15s", words[0]);
    use->device = &node.devices[node.device_count - 1];
    use->pid = (uint32_t)strtoul(words[1], NULL, 10);
    use->bytes = strtoull(words[2], NULL, 10) + (uint64_t)(strtod(words[3], NULL) * age);
}

/* Returns false if the call should hang. */
static bool load_once(void)
{
    FILE *file = fopen(getenv("FAKE_NVML") ?: "", "re");
    bool hang = false;
    char line[256];

    memset(&node, 0, sizeof(node));
    while (file && fgets(line, sizeof(line), file)) {
        char words[5][64] = {""};

        sscanf(line, "%63s %63s %63s %63s %63s", words[0], words[1], words[2], words[3], words[4]);
        hang |= !strcmp(words[0], "hang");
        node.no_driver |= !strcmp(words[0], "no_driver");
        node.lengthen |= !strcmp(words[0], "lengthen");
        node.denied |= !strcmp(words[0], "denied");
        node.no_mig_rights |= !strcmp(words[0], "no_mig_rights");
        if (!strcmp(words[0], "crash")) {
            raise(SIGKILL);
        } else if (!strcmp(words[0], "version")) {
            memcpy(node.version, words[1], sizeof(node.version));
        } else if (strstr(" gpu lost mig ", words[0]) && words[1][0]) {
            struct device *device = &node.devices[node.device_count++];

            snprintf(device->kind, sizeof(device->kind), "%.15s", words[0]);
            memcpy(device->uuid, words[1], sizeof(device->uuid));
            device->total = strtoull(words[2], NULL, 10);
        } else if (words[2][0] && node.device_count) {
            add_use(words);
        }
    }
    if (file)
        fclose(file);
    return !hang;
}

static void load(void)
{
    if (!load_once())
        for (;;)
            pause();
}

static bool is(const struct device *device, const char *kind)
{
    return device < node.devices + node.device_count && !strcmp(device->kind, kind);
}

static void hold(const struct device *gpu)
{
    if (is(gpu, "gpu") && !held[gpu - node.devices])
        held[gpu - node.devices] = memfd_create(gpu->uuid, MFD_CLOEXEC);
}

static int start(bool attaches)
{
    load();
    lists_gpus = attaches;
    return node.no_driver ? NO_DRIVER : node.denied ? UNKNOWN : SUCCESS;
}

int nvmlInit_v2(void)
{
    return start(true);
}

#if ENTRY_BYTES > 16
int nvmlInitWithFlags(unsigned int flags)
{
    return start(!(flags & 2));
}
#endif

int nvmlShutdown(void)
{
    for (size_t i = 0; i < sizeof(held) / sizeof(*held); i++)
        if (held[i])
            close(held[i]);
    memset(held, 0, sizeof(held));
    return SUCCESS;
}

int nvmlSystemGetDriverVersion(char *text, unsigned int size)
{
    snprintf(text, size, "%s", node.version[0] ? node.version : "570.86.10");
    return SUCCESS;
}

int nvmlDeviceGetCount_v2(unsigned int *count)
{
    load();
    *count = 0;
    for (size_t i = 0; lists_gpus && i < node.device_count; i++)
        *count += !is(&node.devices[i], "mig");
    return SUCCESS;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned int index, const struct device **device)
{
    for (*device = node.devices; is(*device, "mig") || index--;)
        ++*device;
    hold(*device);
    return is(*device, "lost") ? LOST : node.denied ? UNKNOWN : SUCCESS;
}

int nvmlDeviceGetMigMode(const struct device *gpu, unsigned int *current, unsigned int *pending)
{
    *current = *pending = is(gpu + 1, "mig");
    return SUCCESS;
}

int nvmlDeviceGetMaxMigDeviceCount(const struct device *gpu, unsigned int *count)
{
    *count = 7;
    return is(gpu + 1, "mig") ? SUCCESS : NOT_SUPPORTED;
}

/* Every other slot is empty. */
int nvmlDeviceGetMigDeviceHandleByIndex(const struct device *gpu, unsigned int slot,
                                        const struct device **instance)
{
    for (unsigned int i = 0; i <= slot / 2; i++)
        if (!is(*instance = gpu + 1 + i, "mig"))
            return NOT_FOUND;
    return node.no_mig_rights ? NO_PERMISSION : slot % 2 ? SUCCESS : NOT_FOUND;
}

int nvmlDeviceGetUUID(const struct device *device, char *text, unsigned int size)
{
    snprintf(text, size, "%s", device->uuid);
    return SUCCESS;
}

int nvmlDeviceGetMemoryInfo(const struct device *device, uint64_t total_free_used[3])
{
    uint64_t used = 0;

    if (!device->total)
        return NOT_SUPPORTED;
    for (const struct use *use = node.uses; use < node.uses + node.use_count; use++)
        if (use->device == device && use->bytes != UINT64_MAX && strcmp(use->list, "graphics") != 0)
            used += use->bytes;
    total_free_used[0] = device->total;
    total_free_used[1] = device->total - used;
    total_free_used[2] = used;
    return SUCCESS;
}

static int list(const char *name, const struct device *device, unsigned int *count, char *entries)
{
    static unsigned int calls;
    unsigned int capacity = *count;

    if (is(device, "gpu") && is(device + 1, "mig"))
        return NO_PERMISSION;
    *count = 0;
    for (const struct use *use = node.uses; use < node.uses + node.use_count; use++) {
        if (use->device != device || strcmp(use->list, name) != 0 || ++*count > capacity)
            continue;
        memset(entries, 0xff, ENTRY_BYTES);
        memcpy(entries, &use->pid, sizeof(use->pid));
        memcpy(entries + 8, &use->bytes, sizeof(use->bytes));
        entries += ENTRY_BYTES;
    }
    if (*count <= capacity)
        return SUCCESS;
    /* Asks for one more than it was given, as if the rest had started since. */
    if (node.lengthen && ++calls % 3)
        *count = capacity + 1;
    return TOO_SMALL;
}

#if ENTRY_BYTES == 16
#define LIST_SYMBOL(kind) nvmlDeviceGet##kind##RunningProcesses
#else
#define LIST_SYMBOL(kind) nvmlDeviceGet##kind##RunningProcesses_v3
#endif

#define DEFINE_LIST(kind, name)                                                                    \
    int LIST_SYMBOL(kind)(const struct device *device, unsigned int *count, char *entries)         \
    {                                                                                              \
        return list(name, device, count, entries);                                                 \
    }

DEFINE_LIST(Compute, "compute")
DEFINE_LIST(MPSCompute, "mps")
DEFINE_LIST(Graphics, "graphics")

/* Only whether these two exist matters. */
#if ENTRY_BYTES > 16
const int nvmlDeviceGetConfComputeMemSizeInfo;
#endif
#if ENTRY_BYTES == 24
const int nvmlDeviceGetRunningProcessDetailList;
#endif
