#include "explain/python/layout.h"

#include <stddef.h>

/* clang-format off */
#define BEFORE_3_8                                                                                \
    .interpreter_threads = 8, .thread_frame = 24, .cframe_frame = -1, .frame_previous = 24,       \
    .frame_code = 32, .frame_globals = 48, .generator_frame = 16, .code_file = 96,                \
    .code_name = 104, .code_first_line = 36, .code_lines = 112, .code_argument_count = 16,        \
    .code_variables = 64, .function_code = 16, .function_defaults = 32, .function_closure = 48,   \
    .ascii_data = 48, .compact_data = 72, .tuple_items = 24, .type_cached_keys = 856
#define EVERY_3_7                                                                                 \
    .minor = 7, BEFORE_3_8, .runtime_interpreters = 24, .interpreter_modules = 40,                \
    .thread_id = 176, .frame_position = 104, .frame_locals = 360, .gc_enabled = 12

static const struct python_layout before_3_7_4 = {
    EVERY_3_7, .gc_head_bytes = 24, .gc_generation_bytes = 32, .interpreter_gc = 312,
    .gc_generations = 24, .gc_permanent = 128};

static const struct python_layout layouts[] = {
    {.minor = 6, BEFORE_3_8, .gc_head_bytes = 24, .gc_generation_bytes = 32,
     .interpreter_modules = 16, .thread_id = 152, .frame_position = 120, .frame_locals = 376},
    {EVERY_3_7, .gc_head_bytes = 32, .gc_generation_bytes = 48, .interpreter_gc = 320,
     .gc_generations = 32, .gc_permanent = 192},
    {.minor = 8, .gc_head_bytes = 16, .gc_generation_bytes = 24,
     .gc_enabled = 12, .gc_generations = 24,
     .runtime_interpreters = 32, .interpreter_threads = 8, .interpreter_modules = 56,
     .interpreter_gc = 344, .gc_permanent = 104, .thread_id = 176, .thread_frame = 24,
     .cframe_frame = -1, .frame_previous = 24, .frame_code = 32, .frame_position = 104,
     .frame_globals = 48, .frame_locals = 360, .generator_frame = 16, .code_file = 104,
     .code_name = 112, .code_first_line = 40, .code_lines = 120, .code_argument_count = 16,
     .code_variables = 72, .function_code = 16, .function_defaults = 32, .function_closure = 48,
     .ascii_data = 48, .compact_data = 72, .tuple_items = 24, .type_cached_keys = 872},
    {.minor = 9, .gc_head_bytes = 16, .gc_generation_bytes = 24,
     .gc_enabled = 12, .gc_generations = 24,
     .runtime_interpreters = 32, .interpreter_threads = 8, .interpreter_modules = 856,
     .interpreter_gc = 616, .gc_permanent = 104, .thread_id = 176, .thread_frame = 24,
     .cframe_frame = -1, .frame_previous = 24, .frame_code = 32, .frame_position = 104,
     .frame_globals = 48, .frame_locals = 360, .generator_frame = 16, .code_file = 104,
     .code_name = 112, .code_first_line = 40, .code_lines = 120, .code_argument_count = 16,
     .code_variables = 72, .function_code = 16, .function_defaults = 32, .function_closure = 48,
     .ascii_data = 48, .compact_data = 72, .tuple_items = 24, .type_cached_keys = 864},
    {.minor = 10, .gc_head_bytes = 16, .gc_generation_bytes = 24,
     .gc_enabled = 12, .gc_generations = 24,
     .runtime_interpreters = 32, .interpreter_threads = 8, .interpreter_modules = 856,
     .interpreter_gc = 616, .gc_permanent = 104, .thread_id = 176, .thread_frame = 24,
     .cframe_frame = -1, .frame_previous = 24, .frame_code = 32, .frame_position = 96,
     .frame_globals = 48, .frame_locals = 352, .generator_frame = 16, .code_file = 104,
     .code_name = 112, .code_first_line = 40, .code_lines = 120, .code_argument_count = 16,
     .code_variables = 72, .function_code = 48, .function_defaults = 56, .function_closure = 72,
     .ascii_data = 48, .compact_data = 72, .tuple_items = 24, .type_cached_keys = 872},
    {.minor = 11, .gc_head_bytes = 16, .gc_generation_bytes = 24,
     .gc_enabled = 12, .gc_generations = 24, .generator_cleared = 1,
     .runtime_interpreters = 40, .interpreter_threads = 16, .interpreter_modules = 888,
     .interpreter_gc = 648, .gc_permanent = 104, .thread_id = 152, .thread_frame = 56,
     .cframe_frame = 8, .frame_previous = 48, .frame_code = 32, .frame_position = 56,
     .frame_globals = 8, .frame_locals = 72, .generator_frame = 80, .code_file = 112,
     .code_name = 120, .code_first_line = 72, .code_lines = 136, .code_argument_count = 56,
     .code_variables = 96, .function_code = 48, .function_defaults = 56, .function_closure = 72,
     .ascii_data = 48, .compact_data = 72, .tuple_items = 24, .type_cached_keys = 872,
     .code_instructions = 184},
    {.minor = 12, .gc_head_bytes = 16, .gc_generation_bytes = 24,
     .gc_enabled = 12, .gc_generations = 24, .generator_cleared = 1,
     .runtime_interpreters = 40, .interpreter_threads = 72, .interpreter_modules = 944,
     .interpreter_gc = 112, .gc_permanent = 104, .thread_id = 136, .thread_frame = 56,
     .cframe_frame = 0, .frame_previous = 8, .frame_code = 0, .frame_position = 56,
     .frame_globals = 24, .frame_locals = 72, .generator_frame = 72, .code_file = 112,
     .code_name = 120, .code_first_line = 68, .code_lines = 136, .code_argument_count = 52,
     .code_variables = 96, .function_code = 48, .function_defaults = 56, .function_closure = 72,
     .ascii_data = 40, .compact_data = 56, .tuple_items = 24, .type_cached_keys = 880,
     .code_instructions = 192},
    {.minor = 13, .gc_head_bytes = 16, .gc_generation_bytes = 24,
     .gc_enabled = 12, .gc_generations = 24, .generator_cleared = 1,
     .gc_permanent = 104, .thread_id = 152, .thread_frame = 72, .cframe_frame = -1,
     .frame_previous = 8, .frame_code = 0, .frame_position = 56, .frame_globals = 24,
     .frame_locals = 72, .generator_frame = 72, .code_file = 112, .code_name = 120,
     .code_first_line = 68, .code_lines = 136, .code_argument_count = 52, .code_variables = 96,
     .function_code = 48, .function_defaults = 56, .function_closure = 72, .ascii_data = 40,
     .compact_data = 56, .tuple_items = 24, .type_cached_keys = 880, .code_instructions = 200,
     .values_items = 8, .debug_interpreters = 40, .debug_threads = 72, .debug_modules = 88,
     .debug_gc = 80},
    {.minor = 14, .gc_head_bytes = 16, .gc_generation_bytes = 24,
     .gc_enabled = 12, .gc_generations = 24, .generator_cleared = 1,
     .gc_permanent = 96, .thread_id = 152, .thread_frame = 72, .cframe_frame = -1,
     .frame_previous = 8, .frame_code = 0, .frame_position = 56, .frame_globals = 24,
     .frame_locals = 80, .generator_frame = 72, .code_file = 112, .code_name = 120,
     .code_first_line = 68, .code_lines = 136, .code_argument_count = 52, .code_variables = 96,
     .function_code = 48, .function_defaults = 56, .function_closure = 72, .ascii_data = 40,
     .compact_data = 56, .tuple_items = 32, .type_cached_keys = 880, .code_instructions = 208,
     .values_items = 8, .debug_interpreters = 40, .debug_threads = 72, .debug_modules = 96,
     .debug_gc = 88},
    {.minor = 15, .gc_head_bytes = 16, .gc_generation_bytes = 24,
     .gc_enabled = 0, .gc_generations = 8, .generator_cleared = 5,
     .gc_permanent = 80, .thread_id = 176, .thread_frame = 72, .cframe_frame = -1,
     .frame_previous = 8, .frame_code = 0, .frame_position = 56, .frame_globals = 24,
     .frame_locals = 80, .generator_frame = 72, .code_file = 112, .code_name = 120,
     .code_first_line = 68, .code_lines = 136, .code_argument_count = 52, .code_variables = 96,
     .function_code = 48, .function_defaults = 56, .function_closure = 72, .ascii_data = 40,
     .compact_data = 56, .tuple_items = 32, .type_cached_keys = 888, .code_instructions = 208,
     .values_items = 8, .debug_interpreters = 40, .debug_threads = 72, .debug_modules = 96,
     .debug_gc = 88},
};
/* clang-format on */

const struct python_layout *python_layout_of(int minor)
{
    if (minor < PYTHON_OLDEST_MINOR || minor > PYTHON_NEWEST_MINOR)
        return NULL;
    return &layouts[minor - PYTHON_OLDEST_MINOR];
}

const struct python_layout *python_layout_before_3_7_4(void)
{
    return &before_3_7_4;
}
