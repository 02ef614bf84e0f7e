#include "device/uvm_driver.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

#define MODULE "/sys/module/nvidia_uvm"

uint64_t uvm_driver_generation(void)
{
    struct stat folder;

    return stat(MODULE, &folder) ? 0 : folder.st_ino;
}

unsigned int uvm_driver_open_files(void)
{
    char count[16];

    return file_read(count, sizeof(count), MODULE "/refcnt") > 0
               ? (unsigned int)strtoul(count, NULL, 10)
               : 0;
}

unsigned int uvm_driver_own_files(void)
{
    DIR *folder = opendir("/proc/self/fd");
    unsigned int count = 0;

    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        char path[64] = "";

        count += readlinkat(dirfd(folder), entry->d_name, path, sizeof(path) - 1) > 0 &&
                 text_starts_with(path, "/dev/nvidia-uvm");
    }
    if (folder)
        closedir(folder);
    return count;
}

unsigned int uvm_driver_parse_major(const char *devices)
{
    const char *name = strstr(devices, " nvidia-uvm\n");
    const char *block_devices = strstr(devices, "Block devices:");

    if (!name || (block_devices && block_devices < name))
        return 0;
    while (name > devices && name[-1] != '\n')
        name--;

    unsigned long major = strtoul(name, NULL, 10);

    return major < 4096 ? (unsigned int)major : 0;
}

uint64_t driver_version_number(const char *version)
{
    uint64_t number = 0;

    for (int part = 0; part < 3; part++) {
        char *end;
        unsigned long value = strtoul(version, &end, 10);

        if (value >= 100000)
            return 0;
        number = number * 100000 + value;
        version = end + (*end == '.');
    }
    return number;
}

struct uvm_driver uvm_driver_layout(const char *version)
{
    /* 550.40.53 raised the number of GPUs in a block, and 590 took the length out of FREE. */
    static const struct {
        const char *since;
        struct uvm_driver layout;
    } layouts[] = {
        {"590", {0, 9240, 9260, 8, 9240}},
        {"550.40.53", {0, 9240, 9260, 16, 9240}},
        {"515", {0, 1176, 1196, 16, 1176}},
    };

    for (size_t i = 0; i < ARRAY_SIZE(layouts); i++)
        if (driver_version_number(version) >= driver_version_number(layouts[i].since))
            return layouts[i].layout;
    return (struct uvm_driver){0};
}

struct uvm_installation uvm_driver_find(void)
{
    struct uvm_installation found = {0};
    char devices[16384];

    if (file_read(found.version, sizeof(found.version), "/sys/module/nvidia/version") <= 0)
        file_read(found.version, sizeof(found.version), MODULE "/version");
    found.version[strcspn(found.version, "\n")] = '\0';
    found.driver = uvm_driver_layout(found.version);
    file_read(devices, sizeof(devices), "/proc/devices");
    found.driver.major = uvm_driver_parse_major(devices);
    return found;
}
