#include "explain/python/interpreter.h"

#include <string.h>

#include "base/text.h"
#include "explain/target/image.h"

#define DEBUG_COOKIE       "xdebugpy"
#define MAX_SEARCHED_BYTES (4 * MIB)

static int minor_version(const struct image *image, struct memory *memory)
{
    /* Before Py_Version, each release is known by a function that it brought. */
    static const char *const newest_functions[] = {"PyOS_FSPath", "PyContext_New", "PyConfig_Clear",
                                                   "PyCMethod_New", "Py_NewRef"};
    uint64_t symbol = image_symbol(image, "Py_Version");
    int minor = 0;

    if (symbol) {
        uint64_t version = memory_word(memory, symbol + image->bias);

        return version >> 24 == 3 ? (int)(version >> 16 & 0xff) : 0;
    }
    for (size_t i = 0; i < ARRAY_SIZE(newest_functions); i++)
        if (image_symbol(image, newest_functions[i]))
            minor = PYTHON_OLDEST_MINOR + (int)i;
    return minor;
}

/* Sets `runtime` if the interpreter has got as far as its modules. */
static enum interpreter_status accept_runtime(struct memory *memory, struct python_runtime found,
                                              struct python_runtime *runtime)
{
    struct python python = {.runtime = found, .memory = memory};
    bool has_modules = python_is(&python, python_word(&python, found.modules), PYTHON_DICT);

    python_forget(&python);
    if (!has_modules)
        return INTERPRETER_STARTING;
    *runtime = found;
    return INTERPRETER_FOUND;
}

/* 3.6 has its interpreter in a variable with no symbol. The first thread points back to it. */
static enum interpreter_status search_variables(struct memory *memory, uint64_t youngest_pointer,
                                                uint64_t end, struct python_runtime *runtime)
{
    const struct python_layout *layout = python_layout_of(6);

    end = MIN(end, youngest_pointer + MAX_SEARCHED_BYTES);
    for (uint64_t at = youngest_pointer; at < end; at += 8) {
        uint64_t interpreter = memory_word(memory, at);
        struct python_runtime found = {layout, interpreter + layout->interpreter_threads,
                                       interpreter + layout->interpreter_modules,
                                       memory_word(memory, youngest_pointer)};

        if (interpreter && interpreter % 8 == 0 &&
            memory_word(memory, memory_word(memory, found.threads) + THREAD_INTERPRETER) ==
                interpreter &&
            accept_runtime(memory, found, runtime) == INTERPRETER_FOUND)
            return INTERPRETER_FOUND;
    }
    return INTERPRETER_STARTING;
}

/* In 3.7 a pointer to the first generation follows the third. */
static const struct python_layout *layout_of_3_7(struct memory *memory, uint64_t address)
{
    const struct python_layout *early = python_layout_before_3_7_4();
    uint64_t youngest = address + early->interpreter_gc + early->gc_generations;

    return memory_word(memory, youngest + 3ULL * early->gc_generation_bytes) == youngest
               ? early
               : python_layout_of(7);
}

static enum interpreter_status read_runtime(struct memory *memory, uint64_t address,
                                            const struct python_layout *layout,
                                            struct python_runtime *runtime)
{
    struct python_layout offsets = *layout;

    if (layout->debug_interpreters) {
        char cookie[sizeof(DEBUG_COOKIE) - 1];

        memory_read(memory, address, cookie, sizeof(cookie));
        if (memcmp(cookie, DEBUG_COOKIE, sizeof(cookie)) != 0 ||
            memory_word(memory, address + DEBUG_FREE_THREADED))
            return INTERPRETER_UNKNOWN;
        offsets.runtime_interpreters = memory_u32(memory, address + layout->debug_interpreters);
        offsets.interpreter_threads = memory_u32(memory, address + layout->debug_threads);
        offsets.interpreter_modules = memory_u32(memory, address + layout->debug_modules);
        offsets.interpreter_gc = memory_u32(memory, address + layout->debug_gc);
    }

    /* The main interpreter follows the newest. */
    uint64_t interpreter = memory_word(memory, address + offsets.runtime_interpreters + 8);
    struct python_runtime found = {layout, interpreter + offsets.interpreter_threads,
                                   interpreter + offsets.interpreter_modules,
                                   (layout->minor < 9 ? address : interpreter) +
                                       offsets.interpreter_gc};

    return accept_runtime(memory, found, runtime);
}

static enum interpreter_status look_in(const struct target *target, const struct region *region,
                                       struct memory *memory, struct python_runtime *runtime)
{
    const char *name = text_base_name(region->path);
    bool looks_like_python = strstr(name, "python") || strstr(name, "pypy");
    enum interpreter_status status = looks_like_python ? INTERPRETER_UNKNOWN : INTERPRETER_NONE;
    struct image image;

    if (image_open(&image, target, region))
        return status;

    uint64_t symbol =
        image_symbol(&image, "_PyRuntime") ?: image_symbol(&image, "_PyGC_generation0");
    uint64_t address = symbol + image.bias;
    const struct python_layout *layout =
        symbol ? python_layout_of(minor_version(&image, memory)) : NULL;

    if (!layout)
        status = symbol ? INTERPRETER_UNKNOWN : status;
    else if (layout->minor == 6)
        status = search_variables(memory, address, image_end(&image) + image.bias, runtime);
    else
        status = read_runtime(
            memory, address, layout->minor == 7 ? layout_of_3_7(memory, address) : layout, runtime);
    image_close(&image);
    return status;
}

enum interpreter_status interpreter_find(const struct target *target, struct memory *memory,
                                         struct python_runtime *runtime)
{
    const struct region *executable = target_executable(target);
    enum interpreter_status status =
        executable ? look_in(target, executable, memory, runtime) : INTERPRETER_NONE;

    ARRAY_EACH(region, &target->regions.list)
        if (status != INTERPRETER_FOUND &&
            text_starts_with(text_base_name(region->path), "libpython") &&
            strcmp(text_base_name(region->path), "libpython3.so") != 0 &&
            regions_module_end(&target->regions, region))
            status = look_in(target, region, memory, runtime);
    return status;
}
