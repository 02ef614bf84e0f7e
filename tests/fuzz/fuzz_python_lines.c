/* CPython's three forms of line table, from a target that may have written anything there. */
#include <stdlib.h>
#include <string.h>

#include "explain/python/code.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct {
        int64_t offset;
        int first_line;
    } head;

    if (size < sizeof(head))
        return 0;
    memcpy(&head, data, sizeof(head));
    for (int minor = 9; minor <= 11; minor++)
        if (python_line_of(minor, data + sizeof(head), size - sizeof(head), head.first_line,
                           head.offset) < 0)
            abort();
    return 0;
}
