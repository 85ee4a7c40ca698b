"""Prints this Python's own path, or says why the pinned packages have no wheels for it.

It runs under any Python, so it keeps to old syntax.
"""

import os
import platform
import sys
import sysconfig

SYSTEMS = (
    "CellECM needs Linux with glibc 2.28 or newer, macOS 14 or newer on Apple silicon, or Windows "
    "on x86-64."
)


def numbers(version):
    return tuple(int(part) for part in version.split(".")[:2] if part.isdigit())


def objection():
    is_usual = platform.python_implementation() == "CPython"
    is_usual = is_usual and not sysconfig.get_config_var("Py_GIL_DISABLED")
    if not (is_usual and (3, 11) <= numbers(platform.python_version()) <= (3, 14)):
        found = " ".join([platform.python_implementation(), platform.python_version()])
        return "CellECM needs the usual build of Python 3.11 to 3.14, and this is " + found + "."
    system, machine = platform.system(), platform.machine()
    if system == "Darwin":
        fits = machine == "arm64" and numbers(platform.mac_ver()[0]) >= (14,)
    else:
        fits = machine in ("x86_64", "aarch64") and numbers(platform.libc_ver()[1]) >= (2, 28)
    if not fits:
        return SYSTEMS + " This Python is for " + platform.platform() + "."
    try:
        import ensurepip  # noqa: F401
    except ImportError:
        return "This Python cannot make environments. On Debian and Ubuntu, install python3-venv."
    return ""


if objection():
    sys.exit(objection())
print(os.path.realpath(sys._base_executable))
