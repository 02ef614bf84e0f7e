"""Runs a command that cannot install a seccomp filter by prctl: no_more_filters.py COMMAND..."""
import ctypes
import errno
import os
import sys

ALLOW, FAIL = 0x7fff0000, 0x00050000 | errno.EINVAL
PR_SET_SECCOMP, EQUALS = 22, 4


class Comparison(ctypes.Structure):
    _fields_ = [("argument", ctypes.c_uint), ("operator", ctypes.c_int),
                ("value", ctypes.c_uint64), ("unused", ctypes.c_uint64)]


seccomp = ctypes.CDLL("libseccomp.so.2")
seccomp.seccomp_init.restype = ctypes.c_void_p
rules = ctypes.c_void_p(seccomp.seccomp_init(ALLOW))
if seccomp.seccomp_rule_add_array(
        rules, FAIL, seccomp.seccomp_syscall_resolve_name(b"prctl"), 1,
        ctypes.byref(Comparison(0, EQUALS, PR_SET_SECCOMP))) or seccomp.seccomp_load(rules):
    sys.exit("the filter was refused")
os.execv(sys.argv[1], sys.argv[1:])
