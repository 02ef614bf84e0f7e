/* Built against one CPython's internal headers. Prints each offset of ours that differs. */
#define Py_BUILD_CORE 1
#define NDEBUG
#include <Python.h>
#include <frameobject.h>
#include <stddef.h>

#if PY_MINOR_VERSION == 7
#include <internal/pystate.h>
#elif PY_MINOR_VERSION > 7
#include <pycore_pystate.h>
#endif
#if PY_MINOR_VERSION >= 9
#include <pycore_interp.h>
#include <pycore_runtime.h>
#endif
#if PY_MINOR_VERSION >= 11
#include <pycore_dict.h>
#include <pycore_frame.h>
#endif

#include "explain/python/layout.h"

#define SAME(ours, theirs)    ((long)(ours) == (long)(theirs) || printf("%s is %ld\n", #ours, (long)(theirs)))
#define AT(ours, type, field) SAME(ours, offsetof(type, field))

int main(void)
{
    const struct python_layout *l = python_layout_of(PY_MINOR_VERSION);

#if PY_MINOR_VERSION == 7 && PY_MICRO_VERSION < 4
    l = python_layout_before_3_7_4();
#endif

    SAME(l->gc_head_bytes, sizeof(PyGC_Head));
#if PY_MINOR_VERSION > 6
#if PY_MINOR_VERSION < 9
    AT(l->interpreter_gc + l->gc_generations, _PyRuntimeState, gc.generations);
#elif PY_MINOR_VERSION < 13
    AT(l->interpreter_gc + l->gc_generations, PyInterpreterState, gc.generations);
#endif
    AT(l->gc_permanent, struct _gc_runtime_state, permanent_generation);
    AT(l->gc_enabled, struct _gc_runtime_state, enabled);
#if PY_MINOR_VERSION != 14
    AT(l->gc_generations, struct _gc_runtime_state, generations);
#endif
    SAME(l->gc_generation_bytes, sizeof(struct gc_generation));
#endif

#if PY_MINOR_VERSION < 11
    AT(l->interpreter_threads, PyInterpreterState, tstate_head);
    AT(l->thread_frame, PyThreadState, frame);
    AT(l->frame_previous, PyFrameObject, f_back);
    AT(l->frame_code, PyFrameObject, f_code);
    AT(l->frame_position, PyFrameObject, f_lasti);
    AT(l->frame_globals, PyFrameObject, f_globals);
    AT(l->frame_locals, PyFrameObject, f_localsplus);
    AT(l->generator_frame, PyGenObject, gi_frame);
    AT(l->code_variables, PyCodeObject, co_varnames);
    AT(l->code_variables + 8, PyCodeObject, co_freevars);
    AT(l->code_variables + 16, PyCodeObject, co_cellvars);
#else
    AT(l->frame_previous, _PyInterpreterFrame, previous);
    AT(l->frame_globals, _PyInterpreterFrame, f_globals);
    AT(l->frame_locals, _PyInterpreterFrame, localsplus);
    AT(l->generator_frame, PyGenObject, gi_iframe);
    AT(l->generator_frame - 5, PyGenObject, gi_frame_state);
    AT(l->code_variables, PyCodeObject, co_localsplusnames);
    AT(l->code_instructions, PyCodeObject, co_code_adaptive);
    AT(FRAME_OBJECT_BACK, PyFrameObject, f_back);
    AT(FRAME_OBJECT_FRAME, PyFrameObject, f_frame);
    SAME(FRAME_EXECUTING < l->generator_cleared && l->generator_cleared <= FRAME_CLEARED, 1);
    AT(l->values_items, PyDictValues, values);
#endif

#if PY_MINOR_VERSION < 10
    AT(l->code_lines, PyCodeObject, co_lnotab);
#else
    AT(l->code_lines, PyCodeObject, co_linetable);
#endif

#if PY_MINOR_VERSION < 12
    AT(l->interpreter_modules, PyInterpreterState, modules);
#elif PY_MINOR_VERSION == 12
    AT(l->interpreter_modules, PyInterpreterState, imports.modules);
#endif

#if PY_MINOR_VERSION == 11 || PY_MINOR_VERSION == 12
    AT(l->interpreter_threads, PyInterpreterState, threads.head);
    AT(l->thread_frame, PyThreadState, cframe);
    AT(l->cframe_frame, _PyCFrame, current_frame);
    AT(l->frame_code, _PyInterpreterFrame, f_code);
    AT(l->frame_position, _PyInterpreterFrame, prev_instr);
#endif

#if PY_MINOR_VERSION == 6
    AT(THREAD_INTERPRETER, PyThreadState, interp);
#elif PY_MINOR_VERSION < 13
    AT(l->runtime_interpreters, _PyRuntimeState, interpreters.head);
#else
    AT(l->thread_frame, PyThreadState, current_frame);
    AT(l->frame_code, _PyInterpreterFrame, f_executable);
    AT(l->frame_position, _PyInterpreterFrame, instr_ptr);
    AT(DEBUG_FREE_THREADED, _Py_DebugOffsets, free_threaded);
    AT(l->debug_interpreters, _Py_DebugOffsets, runtime_state.interpreters_head);
    AT(l->debug_threads, _Py_DebugOffsets, interpreter_state.threads_head);
    AT(l->debug_modules, _Py_DebugOffsets, interpreter_state.imports_modules);
    AT(l->debug_gc, _Py_DebugOffsets, interpreter_state.gc);
#endif

    AT(l->thread_id, PyThreadState, thread_id);
    AT(THREAD_NEXT, PyThreadState, next);
    AT(l->code_file, PyCodeObject, co_filename);
    AT(l->code_name, PyCodeObject, co_name);
    AT(l->code_first_line, PyCodeObject, co_firstlineno);
    AT(l->code_argument_count, PyCodeObject, co_argcount);
    AT(l->function_code, PyFunctionObject, func_code);
    AT(l->function_defaults, PyFunctionObject, func_defaults);
    AT(l->function_closure, PyFunctionObject, func_closure);
    SAME(l->ascii_data, sizeof(PyASCIIObject));
    SAME(l->compact_data, sizeof(PyCompactUnicodeObject));
    AT(l->tuple_items, PyTupleObject, ob_item);
    AT(l->type_cached_keys, PyHeapTypeObject, ht_cached_keys);
    AT(LIST_ITEMS, PyListObject, ob_item);
    AT(LIST_ALLOCATED, PyListObject, allocated);
    AT(BYTES_DATA, PyBytesObject, ob_sval);
    AT(STRING_STATE, PyASCIIObject, state);
    AT(MEMORYVIEW_OWNER, PyMemoryViewObject, view.obj);
    AT(DICT_KEYS, PyDictObject, ma_keys);
    AT(DICT_VALUES, PyDictObject, ma_values);
    AT(SET_USED, PySetObject, used);
    AT(SET_MASK, PySetObject, mask);
    AT(SET_TABLE, PySetObject, table);
    AT(TYPE_DESTRUCTOR, PyTypeObject, tp_dealloc);
    AT(TYPE_FLAGS, PyTypeObject, tp_flags);
    AT(TYPE_MEMBERS, PyTypeObject, tp_members);
    AT(TYPE_BASE, PyTypeObject, tp_base);
    AT(TYPE_DICT, PyTypeObject, tp_dict);
    AT(TYPE_DICT_OFFSET, PyTypeObject, tp_dictoffset);
    return 0;
}
