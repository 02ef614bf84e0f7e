#include "model/finding.h"

#include "base/text.h"
#include "base/units.h"
#include "model/pool.h"

static void write_evidence(char *out, const struct finding *finding)
{
    static const char *const channels[CHANNEL_COUNT] = {
        "", ", mostly through brk", ", mostly through mmap", ", mostly through mremap",
        ", mostly by filling older mappings"};
    static const char *const parts[] = {"", ", in tensors that PyTorch has allocated",
                                        ", outside PyTorch's pool"};
    struct quantity bytes = format_bytes(finding->bytes);
    struct quantity span = format_duration(finding->span_seconds);

    switch (finding->cause) {
    case CAUSE_ANONYMOUS:
        text_format(out, SENTENCE_SIZE, "Anonymous memory in pid %d%s.", finding->pid,
                    channels[finding->channel]);
        break;
    case CAUSE_SHARED_MEMORY:
        text_format(out, SENTENCE_SIZE, "Shared memory%s rose by %s in %s.",
                    finding->unmapped ? " that no process maps" : "", bytes.text, span.text);
        break;
    case CAUSE_COPY_ON_WRITE:
        text_format(out, SENTENCE_SIZE,
                    "Forked workers copied %s of inherited pages in %s, which no RSS shows.",
                    bytes.text, span.text);
        break;
    case CAUSE_PROCESSES:
    case CAUSE_THREADS:
        text_format(out, SENTENCE_SIZE, "The job went from %.0f to %.0f %s in %s, which took %s.",
                    finding->count_from, finding->count_to, cause_names[finding->cause], span.text,
                    bytes.text);
        break;
    case CAUSE_KERNEL:
        if (finding->pid)
            text_copy(out, SENTENCE_SIZE, "Kernel memory that is charged to the job's cgroup.");
        else
            text_format(out, SENTENCE_SIZE, "The kernel's unreclaimable slab rose by %s in %s.",
                        bytes.text, span.text);
        break;
    case CAUSE_DEVICE:
        text_format(out, SENTENCE_SIZE, "Device memory in pid %d%s.", finding->pid,
                    parts[finding->device_part]);
        break;
    case CAUSE_FRAGMENTATION:
        text_format(out, SENTENCE_SIZE,
                    "Fragmentation in pid %d: PyTorch's pool grows, and its tensors do not.",
                    finding->pid);
        break;
    case CAUSE_PINNED:
        text_format(out, SENTENCE_SIZE,
                    "Pinned host memory in pid %d: host memory and GPU mappings rise together.",
                    finding->pid);
        break;
    case CAUSE_MANAGED:
        text_format(out, SENTENCE_SIZE, "Managed memory in pid %d, which nvidia-smi leaves out.",
                    finding->pid);
        break;
    default:
        text_format(out, SENTENCE_SIZE,
                    "GPU mappings in pid %d, with no matching rise on the device or the host.",
                    finding->pid);
    }
}

static const struct {
    const char *name;
    const char *counted; /* What its gauge counts; NULL for bytes */
    const char *check;   /* If nothing more is known of the cause */
} limits[LIMIT_KIND_COUNT] = {
    [LIMIT_NONE] = {"no known limit", NULL, NULL},
    [LIMIT_GIVEN] = {"the given limit", NULL, NULL},
    [LIMIT_CGROUP] = {"the cgroup's limit", NULL, NULL},
    [LIMIT_CGROUP_HIGH] = {"the cgroup's memory.high", NULL, NULL},
    [LIMIT_NODE] = {"the node's available memory", NULL, NULL},
    [LIMIT_DEVICE] = {"the GPU's memory", NULL, NULL},
    [LIMIT_DEV_SHM] = {"the size of /dev/shm", NULL, "Check for files left in /dev/shm."},
    [LIMIT_DESCRIPTORS] = {"the limit on open files", "open files",
                           "Check for files, sockets or pipes that are never closed."},
    [LIMIT_ADDRESS_SPACE] = {"the limit on address space", NULL,
                             "Check for mappings or threads that pile up, or raise ulimit -v."},
    [LIMIT_DATA] = {"the limit on data size", NULL,
                    "Check for buffers that are reserved and never used, or raise ulimit -d."},
    [LIMIT_MAPPINGS] = {"vm.max_map_count", "mappings",
                        "Check for mapped files or shared tensors that are kept."},
    [LIMIT_PIDS] = {"the cgroup's pids.max", "processes and threads",
                    "Check for threads that are never joined, or children never waited for."},
};

static void append_gauge(char *out, const struct finding *finding)
{
    const char *counted = limits[finding->gauge_limit].counted;

    text_append(out, SENTENCE_SIZE, "%s", *out ? " " : "");
    if (finding->gauge_pid)
        text_append(out, SENTENCE_SIZE, "Pid %d has ", finding->gauge_pid);
    else
        text_append(out, SENTENCE_SIZE,
                    counted ? "The cgroup has "
                    : finding->gauge_is_estimate
                        ? "If all its shared memory is there, /dev/shm holds "
                        : "/dev/shm holds ");
    if (counted)
        text_append(out, SENTENCE_SIZE, "%.0f %s, of %.0f allowed.", finding->gauge.used, counted,
                    finding->gauge.limit);
    else
        text_append(out, SENTENCE_SIZE, "%s%s, of %s allowed.",
                    format_bytes(finding->gauge.used).text, finding->gauge_pid ? " mapped" : "",
                    format_bytes(finding->gauge.limit).text);
}

char *unknown_limits_in_words(char out[SENTENCE_SIZE], unsigned int unknown)
{
    out[0] = '\0';
    for (enum limit_kind kind = 0; kind < LIMIT_KIND_COUNT; kind++)
        if (unknown & LIMIT_BIT(kind))
            text_append(out, SENTENCE_SIZE, "%s%s",
                        *out ? ", " : "Limits that could not be read: ", limits[kind].name);
    return text_append(out, SENTENCE_SIZE, "%s", *out ? "." : "");
}

static bool is_gauge_alone(const struct finding *finding)
{
    return finding->gauge_limit && finding->cause == CAUSE_NONE;
}

static const char *advice_for(const struct finding *finding)
{
    static const char *const checks[CAUSE_COUNT] = {
        [CAUSE_NONE] = "Check imported or registered buffers that are never released.",
        [CAUSE_ANONYMOUS] = "Check what each step keeps.",
        [CAUSE_SHARED_MEMORY] = "Check for kept DataLoader batches, or slices of them.",
        [CAUSE_COPY_ON_WRITE] = "Keep the data set in NumPy arrays, not in Python lists or dicts.",
        [CAUSE_PROCESSES] = "Check for loaders or pools that are made again and never closed.",
        [CAUSE_THREADS] = "Check for threads or executors that are started and never joined.",
        [CAUSE_DEVICE] = "Check for tensors or autograd graphs that are kept across steps.",
        [CAUSE_PINNED] = "Check for kept pin_memory batches, or batches that vary in size.",
        [CAUSE_MANAGED] = "Check for cudaMallocManaged buffers that are never freed.",
        [CAUSE_KERNEL] = "Check which cache grows, with slabtop.",
        [CAUSE_FRAGMENTATION] = FRAGMENTATION_ADVICE,
    };

    if (is_gauge_alone(finding))
        return limits[finding->gauge_limit].check ?: checks[CAUSE_ANONYMOUS];
    if (finding->unmapped)
        return "Check for files left in /dev/shm or another tmpfs.";
    if (finding->device_part == PART_OUTSIDE_POOL)
        return "Check for CUDA graphs, FFT plans, communicators or an extension's own buffers.";
    if (finding->cause == CAUSE_KERNEL && finding->pid)
        return "Check for managed GPU memory, sockets or pipes that pile up.";
    return checks[finding->cause];
}

struct finding_words finding_in_words(const struct finding *finding)
{
    struct finding_words words = {"", ""};
    char unknown[SENTENCE_SIZE];

    if (!is_gauge_alone(finding))
        write_evidence(words.evidence, finding);
    if (finding->gauge_limit)
        append_gauge(words.evidence, finding);
    if (finding->unknown_limits)
        text_append(words.evidence, SENTENCE_SIZE, " %s",
                    unknown_limits_in_words(unknown, finding->unknown_limits));
    text_copy(words.advice, SENTENCE_SIZE, advice_for(finding));
    return words;
}

char *limit_in_words(char *out, size_t size, enum limit_kind kind, double bytes)
{
    text_copy(out, size, limits[kind].name);
    return bytes > 0 ? text_append(out, size, " (%s)", format_bytes(bytes).text) : out;
}
