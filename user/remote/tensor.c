#include "remote/tensor.h"

#include "base/text.h"

#define MAX_STORAGE_BYTES (1ULL << 44)
#define MAX_DEVICE_TYPE   31
#define NO_INDEX          0xff
#define STRING_BYTES      32

uint64_t tensor_of_object(struct torch *torch, uint64_t object)
{
    uint64_t tensor = torch_word(torch, object + torch->layout.object_tensor);

    return torch->layout.object_tensor && torch_is(torch, tensor, TORCH_TENSOR) ? tensor : 0;
}

/* A tensor's own record of its device has changed its form, so the storage's is used. */
static bool read_storage(struct torch *torch, uint64_t address, struct storage *storage)
{
    const struct torch_layout *layout = &torch->layout;

    if (!layout->storage_bytes || !torch_is(torch, address, TORCH_STORAGE))
        return false;

    uint64_t data = torch_word(torch, address + layout->storage_data);
    uint64_t bytes = torch_word(torch, address + layout->storage_bytes);
    uint16_t device = (uint16_t)torch_word(torch, address + layout->storage_data + DATA_DEVICE);

    if (data && (bytes > MAX_STORAGE_BYTES || (device & 0xff) > MAX_DEVICE_TYPE))
        return false;
    *storage = data ? (struct storage){data, bytes, device & 0xff ? device : HOST_DEVICE}
                    : (struct storage){0};
    return true;
}

bool storage_of_object(struct torch *torch, uint64_t object, struct storage *storage)
{
    return read_storage(torch, torch_word(torch, object + 16), storage) ||
           read_storage(torch, torch_word(torch, object + 24), storage);
}

static void read_autograd(struct torch *torch, uint64_t meta, struct tensor *tensor)
{
    if (!torch_is(torch, meta, TORCH_AUTOGRAD_META))
        return;

    /* First comes a name, if at all. An empty std::string points into itself. */
    uint64_t at = meta + 8 + (torch_word(torch, meta + 8) == meta + 24 ? STRING_BYTES : 0);
    uint64_t gradient = torch_word(torch, at), node = torch_word(torch, at + 8);

    tensor->gradient = torch_is(torch, gradient, TORCH_TENSOR) ? gradient : 0;
    tensor->node = torch_is(torch, node, TORCH_NODE) ? node : 0;
    tensor->node_field = at + 8;
}

struct tensor tensor_read(struct torch *torch, uint64_t address)
{
    uint64_t field = address + torch->layout.tensor_storage;
    struct tensor tensor = {0};

    if (!address || !torch->layout.tensor_storage)
        return tensor;

    double viewed = torch_viewed_bytes(torch, address);

    tensor.is_sized = read_storage(torch, torch_word(torch, field), &tensor.storage);
    tensor.viewed_bytes = (double)tensor.storage.bytes;
    if (viewed >= 0)
        tensor.viewed_bytes = MIN(viewed, tensor.viewed_bytes);
    read_autograd(torch, torch_word(torch, field + 8), &tensor);
    return tensor;
}

char *device_name(char *out, size_t size, uint16_t device)
{
    /* By c10::DeviceType. */
    static const char *const types[MAX_DEVICE_TYPE + 1] = {
        [0] = "cpu",  [1] = "cuda", [6] = "hip",   [9] = "xla",
        [12] = "xpu", [15] = "hpu", [19] = "mtia", [20] = "privateuseone"};
    int type = device & MAX_DEVICE_TYPE, index = device >> 8;

    if (types[type])
        text_copy(out, size, types[type]);
    else
        text_format(out, size, "device%d", type);
    return type && index != NO_INDEX ? text_append(out, size, ":%d", index) : out;
}
