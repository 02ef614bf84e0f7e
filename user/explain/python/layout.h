/* Where CPython keeps what we read, in each version, on a 64-bit machine with the GIL. */
#pragma once

#include <stdint.h>

#define PYTHON_OLDEST_MINOR 6
#define PYTHON_NEWEST_MINOR 15

/* Offsets in bytes. `make test-pythons` checks them against each version's own headers. */
struct python_layout {
    int minor;
    /* From 3.13 these four move between releases, and the runtime says where they are. */
    uint32_t runtime_interpreters, interpreter_threads, interpreter_modules;
    uint32_t interpreter_gc; /* Before 3.9 the collector's state is in the runtime */
    uint32_t gc_enabled, gc_generations, gc_permanent; /* 3.6 has only its generations */
    uint32_t gc_head_bytes, gc_generation_bytes;
    uint32_t thread_id, thread_frame;
    int32_t cframe_frame; /* Negative where thread_frame points straight at the frame */
    uint32_t frame_previous, frame_code, frame_position, frame_globals, frame_locals;
    uint32_t generator_frame; /* A pointer before 3.11, and then the frame itself */
    int generator_cleared;    /* From 3.11, the least state in which its frame is dead */
    uint32_t code_file, code_name, code_first_line, code_lines, code_argument_count;
    uint32_t code_variables; /* Before 3.11, free and then cell variables' names follow */
    uint32_t code_instructions;
    uint32_t function_code, function_defaults, function_closure;
    uint32_t ascii_data, compact_data, tuple_items, type_cached_keys, values_items;
    /* Where _Py_DebugOffsets has the interpreter's offsets. */
    uint32_t debug_interpreters, debug_threads, debug_modules, debug_gc;
};

/* What is the same in every version. */
enum {
    OBJECT_TYPE = 8,
    OBJECT_SIZE = 16, /* Also a dict's item count */
    LIST_ITEMS = 24,
    LIST_ALLOCATED = 32,
    BYTES_DATA = 32,
    STRING_STATE = 32,
    DICT_KEYS = 32,
    DICT_VALUES = 40,
    SET_USED = 24,
    SET_MASK = 32,
    SET_TABLE = 40,
    DEQUE_LEFT_BLOCK = 24,
    DEQUE_RIGHT_BLOCK = 32,
    DEQUE_LEFT_INDEX = 40,
    DEQUE_RIGHT_INDEX = 48,
    DEQUE_MAX_LENGTH = 64,
    DEQUE_BLOCK_ITEMS = 64,
    CELL_VALUE = 16,
    INT_DIGITS = 24,
    MEMORYVIEW_OWNER = 64,
    FRAME_OBJECT_BACK = 16, /* These two from 3.11 */
    FRAME_OBJECT_FRAME = 24,
    LRU_ENTRY_RESULT = 48,
    LRU_DICT_TO_MAX_SIZE = 24,
    MODULE_DICT = 16,
    TYPE_NAME = 24,
    TYPE_BASIC_SIZE = 32,
    TYPE_ITEM_SIZE = 40,
    TYPE_DESTRUCTOR = 48,
    TYPE_FLAGS = 168,
    TYPE_MEMBERS = 240,
    TYPE_BASE = 256,
    TYPE_DICT = 264,
    TYPE_DICT_OFFSET = 288,
    THREAD_NEXT = 8,
    THREAD_INTERPRETER = 16,
    DEBUG_FREE_THREADED = 16,
};

/* NULL for a version that we do not know. */
const struct python_layout *python_layout_of(int minor);

/* 3.7.4 aligned the collector's structures anew. This is 3.7 as it was before. */
const struct python_layout *python_layout_before_3_7_4(void);
