/* The values of options, and the escaping of text for a terminal and for a label. */
#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "cli/command.h"
#include "output/exposition.h"
#include "output/json.h"
#include "output/listener.h"

static void check_escaping(const char *text)
{
    char once[256];
    char twice[256];
    char labels[128] = "";
    json_t *json = json_text(text); /* NULL unless it is valid UTF-8 */

    text_escape(twice, sizeof(twice), text_escape(once, sizeof(once), text));
    labels_add(labels, sizeof(labels), "name", text);
    if (!json || strcmp(once, twice) != 0 || strpbrk(once, "\033\n\r") || strchr(labels, '\n'))
        abort();
    json_decref(json);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = strndup((const char *)data, size);
    struct listen_address address;
    double value;
    pid_t pid;

    if (!text)
        return 0;
    if ((!parse_duration(text, &value) && !(value >= 0 && isfinite(value))) ||
        (!parse_size(text, &value) && !(value >= 0 && isfinite(value))) ||
        (!parse_pid(text, &pid) && pid <= 0))
        abort();
    if (!parse_wall_time(text, &value))
        format_wall_time(value);
    listen_address_parse(text, &address);
    check_escaping(text);
    free(text);
    return 0;
}
