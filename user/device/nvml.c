#include "device/nvml.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "device/report.h"
#include "device/uvm_driver.h"

#define LIBRARY       "libnvidia-ml.so.1"
#define MAX_PID       (1 << 22)
#define LIST_CAPACITY 4096
#define WIDEST_ENTRY  64 /* Twice the widest known, in case a driver widens it again */

enum {
    NVML_SUCCESS = 0,
    NVML_NOT_SUPPORTED = 3,
    NVML_NO_PERMISSION = 4,
    NVML_INSUFFICIENT_SIZE = 7,
    NVML_DRIVER_NOT_LOADED = 9,
    NVML_FUNCTION_NOT_FOUND = 13,
    NVML_OPERATING_SYSTEM = 17,
    NVML_VERSION_MISMATCH = 18,
    NVML_STRUCT_VERSION_MISMATCH = 25,
    NVML_UNKNOWN = 999,
};

typedef void *handle_t;
typedef int list_function(handle_t device, unsigned int *count, void *entries);

struct nvml {
    void *library;
    int (*init)(void);
    int (*shutdown)(void);
    int (*count)(unsigned int *count);
    int (*handle)(unsigned int index, handle_t *device);
    int (*uuid)(handle_t device, char *text, unsigned int size);
    int (*memory)(handle_t device, uint64_t total_free_used[3]);
    int (*version)(char *text, unsigned int size);
    int (*mig_mode)(handle_t device, unsigned int *current, unsigned int *pending);
    int (*mig_count)(handle_t device, unsigned int *count);
    int (*mig_handle)(handle_t device, unsigned int index, handle_t *instance);
    size_t v3_entry_bytes;
    char driver[96];
    bool held[REPORT_MAX_DEVICES]; /* By index: opened since the library was last started */
    bool idle[REPORT_MAX_DEVICES]; /* When it was last read */
    bool lacks_mig_rights;
    unsigned char list[LIST_CAPACITY * WIDEST_ENTRY];
    struct device_report report;
};

static bool is_denial(int code)
{
    return code == NVML_NO_PERMISSION || code == NVML_OPERATING_SYSTEM || code == NVML_UNKNOWN;
}

static void fail(struct device_report *report, const char *call, int code)
{
    report->is_denied = is_denial(code);
    report->status = code == NVML_DRIVER_NOT_LOADED ? REPORT_NO_DRIVER : REPORT_FAILED;
    if (code == NVML_DRIVER_NOT_LOADED)
        text_copy(report->detail, sizeof(report->detail), "the NVIDIA driver is not loaded");
    else
        text_format(report->detail, sizeof(report->detail), "%s failed with code %d%s", call, code,
                    code == NVML_VERSION_MISMATCH ? ": the library and the driver differ"
                    : is_denial(code) ? ": this process may not be allowed to open the GPUs"
                                      : "");
}

/*
 * By NVIDIA's account, a GPU is opened only when its handle is asked for. NVML_INIT_FLAG_NO_ATTACH
 * is no way to make sure of that: with it, the library lists no GPUs at all.
 */
static int start_library(struct nvml *nvml)
{
    memset(nvml->held, 0, sizeof(nvml->held));
    return nvml->init();
}

static bool open_library(struct nvml *nvml)
{
    struct device_report *report = &nvml->report;
    void *library = dlopen(LIBRARY, RTLD_NOW);

    if (!library) {
        report->status = REPORT_NO_LIBRARY;
        text_copy(report->detail, sizeof(report->detail), LIBRARY " was not found");
        return false;
    }
    nvml->library = library;
    nvml->init = dlsym(library, "nvmlInit_v2");
    nvml->shutdown = dlsym(library, "nvmlShutdown");
    nvml->count = dlsym(library, "nvmlDeviceGetCount_v2");
    nvml->handle = dlsym(library, "nvmlDeviceGetHandleByIndex_v2");
    nvml->uuid = dlsym(library, "nvmlDeviceGetUUID");
    nvml->memory = dlsym(library, "nvmlDeviceGetMemoryInfo");
    nvml->version = dlsym(library, "nvmlSystemGetDriverVersion");
    nvml->mig_mode = dlsym(library, "nvmlDeviceGetMigMode");
    nvml->mig_count = dlsym(library, "nvmlDeviceGetMaxMigDeviceCount");
    nvml->mig_handle = dlsym(library, "nvmlDeviceGetMigDeviceHandleByIndex");

    /* Early 535 drivers widened the entry without renaming the call; only they have this pair. */
    bool early_535 = dlsym(library, "nvmlDeviceGetConfComputeMemSizeInfo") &&
                     !dlsym(library, "nvmlDeviceGetRunningProcessDetailList");

    nvml->v3_entry_bytes = early_535 ? 32 : 24;

    bool complete = nvml->init && nvml->shutdown && nvml->count && nvml->handle && nvml->uuid;
    int code = complete ? start_library(nvml) : NVML_FUNCTION_NOT_FOUND;

    if (code) {
        fail(report, "nvmlInit", code);
        return false;
    }

    char version[80] = "";

    if (nvml->version)
        nvml->version(version, sizeof(version) - 1);
    text_format(nvml->driver, sizeof(nvml->driver), "driver %s", version);
    report->host_pids =
        *version && driver_version_number(version) < driver_version_number("535.113.01");
    return true;
}

/* A process can be in several lists of one device: the largest figure stands. */
static void add_entry(struct device_report *report, size_t first, uint32_t pid, double bytes)
{
    for (size_t i = first; i < report->entry_count; i++) {
        if (report->entries[i].pid == (int32_t)pid) {
            report->entries[i].bytes = fmax(report->entries[i].bytes, bytes);
            return;
        }
    }
    if (report->entry_count < REPORT_MAX_ENTRIES)
        report->entries[report->entry_count++] =
            (struct report_entry){(int32_t)pid, report->device_count, bytes};
    else
        report->devices[report->device_count].unreadable = true;
}

static int call_list(struct nvml *nvml, list_function *list, handle_t device, unsigned int *count)
{
    unsigned int capacity = 64;

    /* The list can grow between the call that sizes it and the next. */
    for (int attempt = 0; attempt < 8; attempt++) {
        memset(nvml->list, 0, capacity * WIDEST_ENTRY);
        *count = capacity;

        int code = list(device, count, nvml->list);

        if (code != NVML_INSUFFICIENT_SIZE) {
            *count = MIN(*count, capacity);
            return code;
        }
        capacity = MIN(MAX(MIN(*count, LIST_CAPACITY), capacity) * 2, LIST_CAPACITY);
    }
    return NVML_INSUFFICIENT_SIZE;
}

static int read_list(struct nvml *nvml, handle_t device, const char *kind, size_t first_entry)
{
    const struct {
        const char *suffix;
        size_t entry_bytes;
    } versions[] = {{"_v3", nvml->v3_entry_bytes}, {"_v2", 24}, {"", 16}};

    for (size_t v = 0; v < ARRAY_SIZE(versions); v++) {
        char name[80];
        unsigned int count = 0;

        text_format(name, sizeof(name), "nvmlDeviceGet%sRunningProcesses%s", kind,
                    versions[v].suffix);

        list_function *list = dlsym(nvml->library, name);
        int code = list ? call_list(nvml, list, device, &count) : NVML_FUNCTION_NOT_FOUND;

        if (code == NVML_FUNCTION_NOT_FOUND || code == NVML_STRUCT_VERSION_MISMATCH)
            continue;
        for (size_t i = 0; code == NVML_SUCCESS && i < count; i++) {
            const unsigned char *entry = nvml->list + i * versions[v].entry_bytes;
            uint32_t pid;
            uint64_t bytes;

            memcpy(&pid, entry, sizeof(pid));
            memcpy(&bytes, entry + 8, sizeof(bytes));
            if (pid && pid <= MAX_PID)
                add_entry(&nvml->report, first_entry, pid,
                          bytes == UINT64_MAX ? NAN : (double)bytes);
        }
        return code;
    }
    return NVML_NOT_SUPPORTED;
}

/* `handle` is NULL for a GPU that gave none. */
static void read_device(struct nvml *nvml, handle_t handle)
{
    static const char *const optional_lists[] = {"MPSCompute", "Graphics"};
    struct device_report *report = &nvml->report;
    size_t first_entry = report->entry_count;
    uint64_t memory[3];
    char uuid[96] = "";

    if (report->device_count == REPORT_MAX_DEVICES)
        return;

    struct report_device *device = &report->devices[report->device_count];

    *device = (struct report_device){"", NAN, NAN, true, false};
    if (handle && nvml->uuid(handle, uuid, sizeof(uuid) - 1) == NVML_SUCCESS) {
        text_copy(device->uuid, sizeof(device->uuid), uuid);

        int sized = nvml->memory ? nvml->memory(handle, memory) : NVML_FUNCTION_NOT_FOUND;

        device->uses_host_memory = sized == NVML_NOT_SUPPORTED;
        if (sized == NVML_SUCCESS) {
            device->total_bytes = (double)memory[0];
            device->used_bytes = (double)memory[2];
        }
        device->unreadable = false;
        if (read_list(nvml, handle, "Compute", first_entry) != NVML_SUCCESS)
            device->unreadable = true;
        for (size_t i = 0; i < ARRAY_SIZE(optional_lists); i++) {
            int code = read_list(nvml, handle, optional_lists[i], first_entry);

            if (code != NVML_SUCCESS && code != NVML_NOT_SUPPORTED)
                device->unreadable = true;
        }
    }
    report->device_count++;
}

/* Each MIG instance is a device, since it fills by itself. Returns whether there are any. */
static bool read_instances(struct nvml *nvml, handle_t gpu)
{
    unsigned int slots = 0;
    bool found = false;

    if (!nvml->mig_count || !nvml->mig_handle || nvml->mig_count(gpu, &slots) != NVML_SUCCESS)
        return false;
    for (unsigned int slot = 0; slot < MIN(slots, REPORT_MAX_DEVICES); slot++) {
        handle_t instance;

        if (nvml->mig_handle(gpu, slot, &instance) == NVML_SUCCESS) {
            read_device(nvml, instance);
            found = true;
        }
    }
    return found;
}

static bool is_in_mig_mode(const struct nvml *nvml, handle_t gpu)
{
    unsigned int current = 0, pending;

    return nvml->mig_mode && nvml->mig_mode(gpu, &current, &pending) == NVML_SUCCESS && current;
}

/* Handles are fetched anew each time, since they go stale when MIG is reconfigured. */
static void read_gpu(struct nvml *nvml, unsigned int index)
{
    struct device_report *report = &nvml->report;
    size_t first_device = report->device_count, first_entry = report->entry_count;
    bool unreadable = false;
    handle_t gpu;
    int code = nvml->handle(index, &gpu);

    if (code || !read_instances(nvml, gpu))
        read_device(nvml, code ? NULL : gpu);
    for (size_t i = first_device; i < report->device_count; i++)
        unreadable |= report->devices[i].unreadable != 0;
    report->is_denied |= is_denial(code);
    nvml->lacks_mig_rights |= unreadable && !code && is_in_mig_mode(nvml, gpu);
    nvml->held[index] = !code;
    nvml->idle[index] = report->entry_count == first_entry && !unreadable;
}

/* Nothing closes one GPU, so the library is started anew. Returns NVML's code. */
static int let_idle_gpus_go(struct nvml *nvml)
{
    bool holds_idle = false;

    for (size_t i = 0; i < REPORT_MAX_DEVICES; i++)
        holds_idle |= nvml->held[i] && nvml->idle[i];
    if (!holds_idle)
        return NVML_SUCCESS;
    nvml->shutdown();
    return start_library(nvml);
}

static void read_all(struct nvml *nvml, bool busy_only)
{
    struct device_report *report = &nvml->report;
    unsigned int count = 0;
    int code = busy_only ? let_idle_gpus_go(nvml) : NVML_SUCCESS;

    report->device_count = report->entry_count = report->is_denied = report->left_out_count = 0;
    nvml->lacks_mig_rights = false;
    if (code || (code = nvml->count(&count))) {
        fail(report, "nvmlDeviceGetCount", code);
        return;
    }
    if (!count) {
        report->status = REPORT_NO_GPU;
        text_format(report->detail, sizeof(report->detail), "%s lists no GPU", nvml->driver);
        return;
    }
    for (unsigned int index = 0; index < MIN(count, REPORT_MAX_DEVICES); index++)
        if (busy_only && nvml->idle[index])
            report->left_out_count++;
        else
            read_gpu(nvml, index);
    report->uvm_files = uvm_driver_own_files();
    text_format(report->detail, sizeof(report->detail), "%s%s", nvml->driver,
                nvml->lacks_mig_rights ? " (MIG needs CAP_SYS_ADMIN, and in a container "
                                         "NVIDIA_MIG_MONITOR_DEVICES=all)"
                                       : "");
}

int nvml_serve(int in, int out)
{
    struct nvml *nvml = calloc(1, sizeof(*nvml));
    char request;
    int err = 0;

    if (!nvml)
        return -ENOMEM;

    bool ready = open_library(nvml);

    while (!err && read(in, &request, 1) == 1) {
        if (ready)
            read_all(nvml, request == ASK_BUSY_GPUS);
        err = file_write_all(out, &nvml->report, report_size(&nvml->report));
    }
    if (ready)
        nvml->shutdown();
    free(nvml);
    return err;
}
