"""Stands in for systemd's SystemCallFilter: syscall_filter.py CALL,CALL,... COMMAND..."""
import ctypes
import errno
import os
import sys

ALLOW, FAIL = 0x7fff0000, 0x00050000 | errno.EPERM

seccomp = ctypes.CDLL("libseccomp.so.2")
seccomp.seccomp_init.restype = ctypes.c_void_p
rules = ctypes.c_void_p(seccomp.seccomp_init(FAIL))
for name in sys.argv[1].split(","):
    if (number := seccomp.seccomp_syscall_resolve_name(name.encode())) >= 0:
        seccomp.seccomp_rule_add(rules, ALLOW, number, 0)
if seccomp.seccomp_load(rules):
    sys.exit("the filter was refused")
os.execv(sys.argv[2], sys.argv[2:])
