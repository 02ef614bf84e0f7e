/* The always-on probes, as one object, since they share their maps. They only count. */
#include "bpf/faults.bpf.h"
#include "bpf/mappings.bpf.h"
#include "bpf/processes.bpf.h"
#include "bpf/uvm.bpf.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";
