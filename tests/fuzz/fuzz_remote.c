/*
 * The readers of tensors, autograd graphs and malloc's arenas. The memory starts as a made-up
 * PyTorch, and each four bytes of input write one word: a pointer into it, a class, or a number.
 */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "explain/holders/tally.h"
#include "remote/malloc_arenas.h"
#include "tests/unit/made_up_torch.h"

#define ARENA (MADE_UP_BYTES - 0x1000)

static uint64_t words[MADE_UP_BYTES / 8];

static void lay_out(void)
{
    made_up_torch(words, &(struct torch_layout){16, 16, 56, 16, 48, 88});
    for (uint64_t at = ARENA; at < ARENA + 16 * 127; at += 16)
        words[at / 8 + 2] = words[at / 8 + 3] = at;
    words[(ARENA + 2064) / 8] = ARENA - 96;
}

static void apply_edit(const uint8_t edit[4])
{
    uint64_t part = 16ULL * (edit[2] / 4);
    const uint64_t values[] = {made_up_part(edit[3], part), made_up_vtable(edit[3]),
                               ARENA + 16ULL * edit[3], (uint64_t)edit[3] << (edit[2] / 4)};

    words[(MADE_UP_CLASSES / 8 + (size_t)(edit[0] << 8 | edit[1])) % ARRAY_SIZE(words)] =
        values[edit[2] % 4];
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static int fd = -1;
    const uint64_t objects[] = {made_up_part(0, 0), made_up_part(1, 0), made_up_part(2, 0)};
    struct regions regions = made_up_regions();
    struct tally_context context = {.budget = cpu_budget_of(60, NULL)};
    struct tally tally = {&context, 100, .times = 1};
    struct holder holder = holder_unknown();
    struct graph_gain gain = {.sequence = 1};
    struct storage storage;

    fd = fd < 0 ? memfd_create("memory", 0) : fd;
    lay_out();
    for (size_t i = 0; i + 4 <= size; i += 4)
        apply_edit(data + i);
    if (pwrite(fd, words, sizeof(words), 0) != sizeof(words))
        abort();

    struct memory *memory = memory_new(fd, &regions, MADE_UP_BYTES);

    torch_read_through(&context.torch, memory);
    torch_learn(&context.torch, objects, ARRAY_SIZE(objects));
    for (size_t i = ARRAY_SIZE(objects); i--;) {
        tally_add_tensor(&tally, tensor_of_object(&context.torch, objects[i]), &gain);
        if (storage_of_object(&context.torch, made_up_part((unsigned int)i, AT_TENSOR), &storage))
            tally_add_storage(&tally, storage);
    }
    size_give(&tally.size, &gain.size, &context.devices, &holder);
    if (!(holder.bytes >= 0))
        abort();
    malloc_arenas_free_bytes(memory, malloc_arenas_find(memory, &regions) ?: ARENA);
    holder_release(&holder);
    tally_release(&tally);
    torch_read_through(&context.torch, NULL);
    memory_free(memory);
    return 0;
}
