#include "model/finding.h"

#include "base/text.h"
#include "base/units.h"

static void write_evidence(char *out, const struct finding *finding)
{
    static const char *const channels[] = {"", ", mostly through brk", ", mostly through mmap"};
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
        text_format(out, SENTENCE_SIZE, "The kernel's unreclaimable slab rose by %s in %s.",
                    bytes.text, span.text);
        break;
    case CAUSE_DEVICE:
        text_format(out, SENTENCE_SIZE, "Device memory in pid %d.", finding->pid);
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

struct finding_words finding_in_words(const struct finding *finding)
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
    };
    struct finding_words words;

    write_evidence(words.evidence, finding);
    text_copy(words.advice, SENTENCE_SIZE,
              finding->unmapped ? "Check for files left in /dev/shm or another tmpfs."
                                : checks[finding->cause]);
    return words;
}

char *limit_in_words(char *out, size_t size, enum limit_kind kind, double bytes)
{
    static const char *const names[LIMIT_KIND_COUNT] = {
        [LIMIT_NONE] = "no known limit",
        [LIMIT_GIVEN] = "the given limit",
        [LIMIT_CGROUP] = "the cgroup's limit",
        [LIMIT_NODE] = "the node's available memory",
        [LIMIT_DEVICE] = "the GPU's memory",
        [LIMIT_DEV_SHM] = "the size of /dev/shm",
        [LIMIT_DESCRIPTORS] = "the limit on open files",
    };

    text_copy(out, size, names[kind]);
    return bytes > 0 ? text_append(out, size, " (%s)", format_bytes(bytes).text) : out;
}
