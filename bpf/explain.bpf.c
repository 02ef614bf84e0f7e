/* The probes of `explain`. Loaded for one run, they act only on the processes in `slots`. */
#include "bpf/explain/allocator.bpf.h"
#include "bpf/explain/passive.bpf.h"
#include "bpf/explain/pool.bpf.h"
#include "bpf/explain/watchpoint.bpf.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";
