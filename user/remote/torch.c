#include "remote/torch.h"

#include "base/macros.h"

#define MAX_SAMPLES    512
#define SEARCHED_BYTES 160
#define INLINE_SIZES   5
#define MAX_ELEMENTS   (1ULL << 48)
#define RESIZABLE_FLAG 256 /* The word after a storage's size, which would pass for one */

void torch_read_through(struct torch *torch, struct memory *memory)
{
    static const char *const names[] = {
        [TORCH_TENSOR] = "N3c1010TensorImplE",
        [TORCH_UNDEFINED_TENSOR] = "N3c1019UndefinedTensorImplE",
        [TORCH_STORAGE] = "N3c1011StorageImplE",
        [TORCH_AUTOGRAD_META] = "N5torch8autograd12AutogradMetaE",
        [TORCH_NODE] = "N5torch8autograd4NodeE",
        [TORCH_ACCUMULATE_GRAD] = "N5torch8autograd14AccumulateGradE",
        [TORCH_PYTHON_NODE] = "N5torch8autograd6PyNodeE",
        [TORCH_COPY_SLICES] = "N5torch8autograd10CopySlicesE",
        [TORCH_COUNTED] = "N3c1020intrusive_ptr_targetE",
        [TORCH_PROCESS_GROUP] = "N4c10d12ProcessGroupE",
        NULL,
    };

    cxx_classes_release(&torch->classes);
    torch->classes = (struct cxx_classes){.memory = memory, .names = names};
}

bool torch_is(struct torch *torch, uint64_t object, enum torch_class class)
{
    const struct cxx_class *found = cxx_class_of(&torch->classes, object);

    return found && found->kinds >> class & 1 && !(found->kinds >> TORCH_UNDEFINED_TENSOR & 1) &&
           (!(found->kinds >> TORCH_COUNTED & 1) || (uint32_t)torch_word(torch, object + 8));
}

double torch_viewed_bytes(struct torch *torch, uint64_t tensor)
{
    /* By c10::ScalarType, as far as bfloat16. */
    static const uint8_t element_bytes[] = {1, 1, 2, 4, 8, 2, 4, 8, 4, 8, 16, 1, 1, 1, 4, 2};
    uint64_t dimensions = tensor + torch->layout.tensor_dimensions;
    uint64_t elements = torch_word(torch, dimensions + DIMENSIONS_ELEMENTS);
    uint16_t type = (uint16_t)torch_word(torch, dimensions + DIMENSIONS_TYPE);

    if (!torch->layout.tensor_dimensions || type >= ARRAY_SIZE(element_bytes) ||
        elements > MAX_ELEMENTS)
        return -1;
    return (double)elements * element_bytes[type];
}

/* Each of these says whether, for one sample, a field could be at `offset`. */
typedef bool field_test(struct torch *torch, uint64_t sample, uint32_t offset);

static bool is_tensor_field(struct torch *torch, uint64_t object, uint32_t offset)
{
    return offset <= 32 && torch_is(torch, torch_word(torch, object + offset), TORCH_TENSOR);
}

static bool is_storage_field(struct torch *torch, uint64_t tensor, uint32_t offset)
{
    return offset <= 48 && torch_is(torch, torch_word(torch, tensor + offset), TORCH_STORAGE);
}

static bool is_dimensions_field(struct torch *torch, uint64_t tensor, uint32_t offset)
{
    uint64_t at = tensor + offset, count = torch_word(torch, at), product = 1;

    if (count > INLINE_SIZES)
        return false;
    for (uint64_t i = 0; i < count; i++)
        product *= torch_word(torch, at + DIMENSIONS_SIZES + 8 * i);
    return product > 1 && product == torch_word(torch, at + DIMENSIONS_ELEMENTS);
}

static uint64_t storage_of(struct torch *torch, uint64_t tensor)
{
    uint64_t storage = torch_word(torch, tensor + torch->layout.tensor_storage);

    return torch_is(torch, storage, TORCH_STORAGE) ? storage : 0;
}

static bool is_data_field(struct torch *torch, uint64_t tensor, uint32_t offset)
{
    uint64_t at = storage_of(torch, tensor) + offset;

    if (offset > 48 || !torch_word(torch, at))
        return false;

    const struct region *deleter =
        memory_region(torch->classes.memory, torch_word(torch, at + DATA_DELETER));

    return deleter && deleter->executable;
}

static bool is_bytes_field(struct torch *torch, uint64_t tensor, uint32_t offset)
{
    uint64_t bytes = torch_word(torch, storage_of(torch, tensor) + offset);
    uint32_t device = torch->layout.storage_data + DATA_DEVICE;

    return offset > device && offset <= device + 24 && bytes > 1 && bytes != RESIZABLE_FLAG &&
           (double)bytes == torch_viewed_bytes(torch, tensor);
}

/* The offset that most samples agree on. 0 if there is none, or if another comes near. */
static uint32_t vote(struct torch *torch, const uint64_t *samples, size_t count, field_test *test)
{
    size_t most = 0, second = 0;
    uint32_t winner = 0;

    for (uint32_t offset = 16; offset < SEARCHED_BYTES; offset += 8) {
        size_t votes = 0;

        for (size_t i = 0; i < count; i++)
            votes += test(torch, samples[i], offset);
        second = MAX(second, MIN(votes, most));
        winner = votes > most ? offset : winner;
        most = MAX(most, votes);
    }
    return most >= 2 * second ? winner : 0;
}

void torch_learn(struct torch *torch, const uint64_t *objects, size_t count)
{
    struct torch_layout *layout = &torch->layout;
    uint64_t tensors[MAX_SAMPLES];
    size_t live = 0;

    if (layout->storage_bytes)
        return;
    count = MIN(count, MAX_SAMPLES);
    layout->object_tensor = vote(torch, objects, count, is_tensor_field);
    for (size_t i = 0; i < count && layout->object_tensor; i++) {
        tensors[live] = torch_word(torch, objects[i] + layout->object_tensor);
        live += torch_is(torch, tensors[live], TORCH_TENSOR);
    }
    layout->tensor_storage = vote(torch, tensors, live, is_storage_field);
    layout->tensor_dimensions = vote(torch, tensors, live, is_dimensions_field);
    layout->storage_data = layout->tensor_storage ? vote(torch, tensors, live, is_data_field) : 0;
    layout->storage_bytes = layout->storage_data ? vote(torch, tensors, live, is_bytes_field) : 0;
}
