#include "model/device_label.h"

#include <string.h>

#include "base/text.h"

char *device_label_of(char out[DEVICE_SIZE], const uint8_t uuid[UVM_UUID_BYTES])
{
    text_copy(out, DEVICE_SIZE, "GPU");
    for (size_t i = 0; i < UVM_UUID_BYTES; i++)
        text_append(out, DEVICE_SIZE, "%s%02x", i % 2 == 0 && i != 2 && i <= 10 ? "-" : "",
                    uuid[i]);
    return out;
}

bool same_device(const char *a, const char *b)
{
    return strcmp(strchr(a, '-') ?: a, strchr(b, '-') ?: b) == 0;
}
