/*
 * A stand-in for the CUDA runtime and driver, on which PyTorch's own GPU allocator runs. Preload
 * it. Device memory is addresses with nothing behind them, and kernels and copies do nothing.
 *
 * FAKE_CUDA_MIB is the size of each of its two GPUs. If FAKE_NVML names a file, what the process
 * uses is kept there for the stand-in NVML.
 */
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define GPU_COUNT     2
#define CONTEXT_BYTES (64UL << 20)
#define MAX_SEGMENTS  65536

enum { SUCCESS, OUT_OF_MEMORY = 2 };

/* How cudaDeviceProp begins, in CUDA 12 and 13 alike. */
struct properties {
    char name[256];
    unsigned char uuid[16];
    char luid[12];
    size_t total_bytes, shared_bytes;
    int registers, warp_size;
    size_t pitch;
    int threads, block_sizes[3], grid_sizes[3];
    size_t constant_bytes;
    int major, minor;
};

struct segment {
    void *address;
    size_t bytes;
    int gpu;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct segment segments[MAX_SEGMENTS];
static size_t segment_count, used_bytes[GPU_COUNT];
static __thread int current_gpu;

static size_t total_bytes(void)
{
    return strtoul(getenv("FAKE_CUDA_MIB") ?: "8192", NULL, 10) << 20;
}

static void tell_nvml(void)
{
    const char *path = getenv("FAKE_NVML");
    char draft[4096];

    snprintf(draft, sizeof(draft), "%s.%d", path ?: "", getpid());

    FILE *file = path ? fopen(draft, "we") : NULL;

    if (!file)
        return;
    for (int gpu = 0; gpu < GPU_COUNT; gpu++) {
        fprintf(file, "gpu GPU-%c%c000000-0000-0000-0000-000000000000 %zu\n", 'a' + gpu, 'a' + gpu,
                total_bytes());
        if (used_bytes[gpu])
            fprintf(file, "compute %d %zu\n", getpid(), CONTEXT_BYTES + used_bytes[gpu]);
    }
    fclose(file);
    rename(draft, path);
}

int cudaMemGetInfo(size_t *free_bytes, size_t *total)
{
    *total = total_bytes();
    *free_bytes = *total - CONTEXT_BYTES - used_bytes[current_gpu];
    return SUCCESS;
}

int cudaMalloc(void **address, size_t bytes)
{
    size_t free_bytes, total;

    pthread_mutex_lock(&lock);
    cudaMemGetInfo(&free_bytes, &total);
    *address = bytes <= free_bytes && segment_count < MAX_SEGMENTS
                   ? mmap(NULL, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
                   : MAP_FAILED;
    if (*address != MAP_FAILED) {
        segments[segment_count++] = (struct segment){*address, bytes, current_gpu};
        used_bytes[current_gpu] += bytes;
        tell_nvml();
    }
    pthread_mutex_unlock(&lock);
    return *address == MAP_FAILED ? OUT_OF_MEMORY : SUCCESS;
}

int cudaFree(void *address)
{
    pthread_mutex_lock(&lock);
    for (struct segment *segment = segments; segment < segments + segment_count; segment++) {
        if (segment->address != address)
            continue;
        munmap(address, segment->bytes);
        used_bytes[segment->gpu] -= segment->bytes;
        *segment = segments[--segment_count];
        tell_nvml();
        break;
    }
    pthread_mutex_unlock(&lock);
    return SUCCESS;
}

int cudaGetDeviceProperties(struct properties *properties, int gpu)
{
    *properties = (struct properties){
        .name = "Stand-in",
        .uuid = {(unsigned char)(0xaa + 0x11 * gpu)},
        .total_bytes = total_bytes(),
        .warp_size = 32,
        .major = 9,
    };
    return SUCCESS;
}

int cudaGetDeviceProperties_v2(struct properties *properties, int gpu)
{
    return cudaGetDeviceProperties(properties, gpu);
}

int cudaSetDevice(int gpu)
{
    current_gpu = gpu;
    return SUCCESS;
}

int cudaDeviceGetStreamPriorityRange(int *least, int *greatest)
{
    *least = 0;
    *greatest = -1;
    return SUCCESS;
}

int cuDevicePrimaryCtxGetState(int gpu, unsigned int *flags, int *active)
{
    *flags = 0;
    *active = gpu < GPU_COUNT;
    return SUCCESS;
}

#define ANSWER(name, value, ...)                                                                   \
    int name(__VA_ARGS__ int *answer)                                                              \
    {                                                                                              \
        *answer = value;                                                                           \
        return SUCCESS;                                                                            \
    }
#define HANDLE __attribute__((unused)) void *handle,

ANSWER(cudaGetDevice, current_gpu)
ANSWER(cudaGetDeviceCount, GPU_COUNT)
ANSWER(cudaDriverGetVersion, 13020)
ANSWER(cudaStreamIsCapturing, 0, HANDLE)
ANSWER(cudaStreamGetCaptureInfo, 0, HANDLE)
ANSWER(cudaStreamGetCaptureInfo_v2, 0, HANDLE)

#define SUCCEED(name)                                                                              \
    int name(void)                                                                                 \
    {                                                                                              \
        return SUCCESS;                                                                            \
    }

SUCCEED(cudaGetLastError)
SUCCEED(cudaDeviceSynchronize)
SUCCEED(cudaStreamSynchronize)
SUCCEED(cudaThreadExchangeStreamCaptureMode)
SUCCEED(cudaLaunchKernel)
SUCCEED(__cudaLaunchKernel)
SUCCEED(__cudaGetKernel)
SUCCEED(__cudaPushCallConfiguration)
SUCCEED(__cudaPopCallConfiguration)
SUCCEED(cudaMemcpyAsync)
SUCCEED(cudaMemsetAsync)

/* PyTorch looks these up before it raises an out-of-memory error. */
SUCCEED(cuMemAddressReserve)
SUCCEED(cuMemAddressFree)
SUCCEED(cuMemCreate)
SUCCEED(cuMemRelease)
SUCCEED(cuMemMap)
SUCCEED(cuMemUnmap)
SUCCEED(cuMemSetAccess)
SUCCEED(cuGetErrorString)
SUCCEED(nvmlInit_v2)
SUCCEED(nvmlDeviceGetHandleByPciBusId_v2)
ANSWER(nvmlDeviceGetComputeRunningProcesses, 0, HANDLE)
SUCCEED(nvmlDeviceGetNvLinkRemoteDeviceType)
SUCCEED(nvmlDeviceGetNvLinkRemotePciInfo_v2)
SUCCEED(nvmlDeviceGetGpuFabricInfoV)
SUCCEED(nvmlSystemGetCudaDriverVersion_v2)

/* Every function of the driver's that is asked for in this way does nothing. */
int cudaGetDriverEntryPointByVersion(const char *name, int (**function)(void), unsigned int version,
                                     unsigned long long flags, int *status)
{
    (void)name, (void)version, (void)flags;
    *function = cudaGetLastError;
    *status = SUCCESS;
    return SUCCESS;
}
