#include "explain/native/modules.h"

#include <elfutils/libdwelf.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/child.h"
#include "base/text.h"
#include "explain/native/messages.h"

#define DEBUG_FOLDER "/usr/lib/debug"
#define MAX_BUILD_ID 64

/* A descriptor from the process that may open files, or -1. */
static int ask_for_file(enum parser_word word, uint64_t address, const char *path)
{
    struct parser_header answer;
    int fd = -1;

    if (parser_send_text(STDIN_FILENO, (struct parser_header){word, .value = address}, path, -1))
        child_receive(STDIN_FILENO, &answer, sizeof(answer), &fd);
    return fd;
}

static int open_file(const char *path)
{
    return ask_for_file(PARSER_OPEN_PATH, 0, path);
}

static struct library *library_of(const struct module *module, int fd)
{
    struct libraries *libraries = module->libraries;
    struct library *library;
    struct stat status;

    if (fstat(fd, &status))
        return NULL;

    const uint64_t key[] = {status.st_dev, status.st_ino};

    for (library = libraries->first; library; library = library->next)
        if (memcmp(library->key, key, sizeof(key)) == 0)
            return library;
    if (!(library = calloc(1, sizeof(*library))))
        return NULL;
    memcpy(library->key, key, sizeof(key));
    /* libdw's own mapping would be writable, and so count against our limit on data. */
    library->elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    if (elf_kind(library->elf) != ELF_K_ELF || elf_cntl(library->elf, ELF_C_FDDONE)) {
        elf_end(library->elf);
        library->elf = NULL;
    }
    library->next = libraries->first;
    libraries->first = library;
    return library;
}

static int find_elf(Dwfl_Module *dwfl_module, void **data, const char *name, Dwarf_Addr base,
                    char **file_name, Elf **elf)
{
    struct module *module = *data;
    int fd = module ? ask_for_file(PARSER_OPEN_MAPPED, base, "") : -1;

    (void)dwfl_module, (void)name;
    /* Given a name and no descriptor, libdw would open the file itself. */
    *file_name = NULL;
    if (fd < 0)
        return -1;
    module->library = library_of(module, fd);
    close(fd);
    if (module->library && module->library->elf)
        *elf = elf_begin(-1, ELF_C_READ_MMAP, module->library->elf);
    return -1;
}

static int open_by_build_id(const unsigned char *id, ssize_t length)
{
    char path[PATH_MAX] = DEBUG_FOLDER "/.build-id/";

    if (length < 2 || length > MAX_BUILD_ID)
        return -1;
    for (ssize_t i = 0; i < length; i++)
        text_append(path, sizeof(path), i == 1 ? "/%02x" : "%02x", id[i]);
    return open_file(text_append(path, sizeof(path), ".debug"));
}

static int open_by_link(const char *module_path, const char *link)
{
    static const char *const places[][2] = {{"", ""}, {"", ".debug/"}, {DEBUG_FOLDER, ""}};
    int folder_length = (int)(text_base_name(module_path) - module_path), fd = -1;
    char path[PATH_MAX];

    if (*link == '/')
        return open_file(link);
    for (size_t i = 0; i < ARRAY_SIZE(places) && fd < 0; i++) {
        text_format(path, sizeof(path), "%s%.*s%s%s", places[i][0], folder_length, module_path,
                    places[i][1], link);
        if (strcmp(path, module_path) != 0)
            fd = open_file(path);
    }
    return fd;
}

static void open_shared_dwarf(struct module *module, const char *module_path, const char *link)
{
    int fd = open_by_link(module_path, link);

    module->shared = fd < 0 ? NULL : dwarf_begin(fd, DWARF_C_READ);
    if (!module->shared && fd >= 0)
        close(fd);
}

/* libdw asks for the module's debug file, and then with no checksum for the file that it shares. */
static int find_debuginfo(Dwfl_Module *dwfl_module, void **data, const char *name, Dwarf_Addr base,
                          const char *file_name, const char *link, GElf_Word checksum,
                          char **debug_file_name)
{
    struct module *module = *data;
    bool is_shared = link && !checksum;
    const unsigned char *id = NULL;
    GElf_Addr id_address;

    (void)base, (void)file_name;
    *debug_file_name = NULL;
    if (module && is_shared && !module->shared)
        open_shared_dwarf(module, name, link);
    if (!module || is_shared)
        return -1;

    int length = dwfl_module_build_id(dwfl_module, &id, &id_address);
    int fd = open_by_build_id(id, length);

    if (fd < 0 && link)
        fd = open_by_link(name, link);

    return MAX(fd, -1);
}

Dwfl *modules_new(void)
{
    static const Dwfl_Callbacks callbacks = {.find_elf = find_elf,
                                             .find_debuginfo = find_debuginfo};

    return dwfl_begin(&callbacks);
}

void modules_add(Dwfl *dwfl, struct libraries *libraries, const char *path, uint64_t start,
                 uint64_t end)
{
    void **data;

    dwfl_report_begin_add(dwfl);

    Dwfl_Module *added = dwfl_report_module(dwfl, path, start, end);

    if (added && dwfl_module_info(added, &data, NULL, NULL, NULL, NULL, NULL, NULL) && !*data &&
        (*data = calloc(1, sizeof(struct module))))
        ((struct module *)*data)->libraries = libraries;
    dwfl_report_end(dwfl, NULL, NULL);
}

static struct module *module_of(Dwfl_Module *module)
{
    void **data;

    return dwfl_module_info(module, &data, NULL, NULL, NULL, NULL, NULL, NULL) ? *data : NULL;
}

struct library *module_library(Dwfl_Module *module)
{
    Dwarf_Addr bias;
    struct library *library =
        dwfl_module_getelf(module, &bias) && module_of(module) ? module_of(module)->library : NULL;

    if (library && !library->describer)
        library->describer = module;
    return library;
}

Dwarf *module_dwarf(Dwfl_Module *module, Dwarf_Addr *bias)
{
    Dwarf *dwarf = dwfl_module_getdwarf(module, bias);
    const char *shared_name;
    const void *shared_id;

    if (!dwarf || dwelf_dwarf_gnu_debugaltlink(dwarf, &shared_name, &shared_id) == 0)
        return dwarf;

    /* Left to itself, libdw would try to open a shared file that it lacks. */
    Dwarf *shared = module_of(module) ? module_of(module)->shared : NULL;

    if (!shared || dwelf_dwarf_gnu_debugaltlink(shared, &shared_name, &shared_id) != 0)
        return NULL;
    dwarf_setalt(dwarf, shared);
    return dwarf;
}
