/* The probes' records, with the kernel's integer types that they need first. */
#pragma once

#include <linux/types.h>

#include "bpf/uvm_event.h"

#include "bpf/explain.h"
