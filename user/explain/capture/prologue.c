#include "explain/capture/prologue.h"

#include <string.h>
#include <unistd.h>

struct prologue prologue_decode(const uint8_t code[PROLOGUE_BYTES], bool may_miss_null)
{
#if defined(__x86_64__)
    size_t at = memcmp(code, "\xf3\x0f\x1e\xfa", 4) == 0 ? 4 : 0; /* endbr64 */

    if (may_miss_null && memcmp(code + at, "\x48\x85\xff\x0f\x84", 5) == 0) /* test %rdi,%rdi; je */
        at += 9;
    else if (memcmp(code + at, "\x48\x8b\x05", 3) == 0 || /* mov n(%rip),%rax */
             memcmp(code + at, "\x80\x3d", 2) == 0)       /* cmpb $n,n(%rip) */
        at += 7;
    else if (memcmp(code + at, "\x48\x85\xd2\x75", 4) == 0) /* test %rdx,%rdx; jne */
        return (struct prologue){at + 3, false};

    uint8_t opcode = code[at] == 0x41 ? code[at + 1] : code[at];

    if (opcode >= 0x50 && opcode <= 0x57)
        return (struct prologue){at, false};
#else
    (void)code, (void)may_miss_null;
#endif
    return (struct prologue){0, true};
}

struct prologue prologue_read(int fd, uint64_t offset, bool may_miss_null)
{
    uint8_t code[PROLOGUE_BYTES];

    return pread(fd, code, sizeof(code), (off_t)offset) == sizeof(code)
               ? prologue_decode(code, may_miss_null)
               : (struct prologue){0, true};
}
