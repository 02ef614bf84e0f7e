/* The size and the device of a PyTorch tensor in another process, and never its values. */
#pragma once

#include "remote/torch.h"

#define HOST_DEVICE 0

struct storage {
    uint64_t data, bytes; /* Both 0 if there is no data, as in a meta or a fake tensor */
    uint16_t device;
};

struct tensor {
    bool is_sized; /* False for a sparse tensor, or a layout that was not understood */
    struct storage storage;
    double viewed_bytes; /* Of the elements that it shows, at most the storage's */
    uint64_t gradient;   /* A TensorImpl, or 0 */
    uint64_t node;       /* Its grad_fn, or 0 */
    uint64_t node_field; /* Where the pointer to that is */
};

/* The TensorImpl of a Python object, or 0. */
uint64_t tensor_of_object(struct torch *torch, uint64_t object);

/* Of a TensorImpl. What cannot be read is left zeroed. */
struct tensor tensor_read(struct torch *torch, uint64_t address);

/* Of the Python object of a storage. False if its size is unknown. */
bool storage_of_object(struct torch *torch, uint64_t object, struct storage *storage);

/* "cpu", "cuda:0". Returns `out`. */
char *device_name(char *out, size_t size, uint16_t device);
