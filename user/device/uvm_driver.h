/* Finds NVIDIA's UVM driver, and the layout of its argument blocks. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "bpf/common/uvm_event.h"

struct uvm_installation {
    struct uvm_driver driver; /* Its major is 0 if the driver is not loaded */
    char version[32];
};

/* Changes whenever the module is loaded anew; 0 while it is not loaded. One system call. */
uint64_t uvm_driver_generation(void);

struct uvm_installation uvm_driver_find(void);

/* How many times the device is open: in all processes, and in this one. */
unsigned int uvm_driver_open_files(void);
unsigned int uvm_driver_own_files(void);

/* The major of nvidia-uvm in the text of /proc/devices, or 0. */
unsigned int uvm_driver_parse_major(const char *devices);

/* The offsets for a version such as "550.54.15"; all 0 for one that is unreadable or too old. */
struct uvm_driver uvm_driver_layout(const char *version);

/* A version as one number that orders as versions do; 0 if it is not one. */
uint64_t driver_version_number(const char *version);
