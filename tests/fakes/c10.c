/*
 * A stand-in for PyTorch's libc10.so where PyTorch itself is too large. Preload it. SIGUSR1 makes
 * it report an out-of-memory error on the second GPU, and SIGUSR2 makes it die of one.
 */
#include <signal.h>
#include <stdint.h>
#include <unistd.h>

#define CUDA_1 0x0101

void report(int64_t asked, uint64_t allocated, uint64_t reserved,
            uint16_t device) __asm__("_ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE");

void report(int64_t asked, uint64_t allocated, uint64_t reserved, uint16_t device)
{
    (void)asked, (void)allocated, (void)reserved, (void)device;
}

static void run_out(int number)
{
    report(3000, 1000, 2000, CUDA_1);
    if (number == SIGUSR2)
        _exit(1);
}

__attribute__((constructor)) static void listen_for_signals(void)
{
    const struct sigaction action = {.sa_handler = run_out};

    sigaction(SIGUSR1, &action, NULL);
    sigaction(SIGUSR2, &action, NULL);
}
