#include "explain/native/unwind.h"

#include <string.h>

#include "base/macros.h"

#define ANY_THREAD 1

static pid_t next_thread(Dwfl *dwfl, void *unwinder, void **thread)
{
    bool is_first = !*thread;

    (void)dwfl;
    *thread = unwinder;
    return is_first ? ANY_THREAD : 0;
}

static bool read_memory(Dwfl *dwfl, Dwarf_Addr address, Dwarf_Word *word, void *context)
{
    const struct explain_native_stack *stack = ((struct unwinder *)context)->stack;
    uint64_t offset = address - stack->address, size = MIN(stack->size, sizeof(stack->memory));

    (void)dwfl;
    if (offset > size || size - offset < sizeof(*word))
        return false;
    memcpy(word, stack->memory + offset, sizeof(*word));
    if (address == stack->hidden_at)
        *word = stack->hidden_word;
    return true;
}

static bool set_registers(Dwfl_Thread *thread, void *context)
{
    const __u64 *saved = ((struct unwinder *)context)->stack->registers;
#if defined(__x86_64__)
    /* For each DWARF register, its place in pt_regs. */
    static const int places[] = {10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0, 16};
    Dwarf_Word registers[ARRAY_SIZE(places)];

    for (size_t i = 0; i < ARRAY_SIZE(places); i++)
        registers[i] = saved[places[i]];
#else
    Dwarf_Word registers[32];

    memcpy(registers, saved, sizeof(registers));
    dwfl_thread_state_register_pc(thread, saved[32]);
#endif
    return dwfl_thread_state_registers(thread, 0, ARRAY_SIZE(registers), registers);
}

static int add_frame(Dwfl_Frame *frame, void *context)
{
    struct unwinder *unwinder = context;
    Dwarf_Addr pc;
    bool is_exact;

    if (!dwfl_frame_pc(frame, &pc, &is_exact))
        return DWARF_CB_ABORT;
    unwinder->pcs[unwinder->depth++] = pc - !is_exact;
    return unwinder->depth < UNWIND_MAX_DEPTH ? DWARF_CB_OK : DWARF_CB_ABORT;
}

void unwind(struct unwinder *unwinder, Dwfl *dwfl, const struct explain_native_stack *stack)
{
    static const Dwfl_Thread_Callbacks callbacks = {.next_thread = next_thread,
                                                    .memory_read = read_memory,
                                                    .set_initial_registers = set_registers};

    unwinder->stack = stack;
    unwinder->depth = 0;
    if (!unwinder->attached)
        unwinder->attached = dwfl_attach_state(dwfl, NULL, ANY_THREAD, &callbacks, unwinder);
    if (unwinder->attached)
        dwfl_getthread_frames(dwfl, ANY_THREAD, add_frame, unwinder);
}
