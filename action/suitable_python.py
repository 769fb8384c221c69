"""Prints this Python's path if the locks have wheels for it and it has pip; fails otherwise."""

import importlib.util
import sys
import sysconfig

if not (
    sys.implementation.name == "cpython"
    and (3, 11) <= sys.version_info[:2] <= (3, 14)
    and not sysconfig.get_config_var("Py_GIL_DISABLED")
    and importlib.util.find_spec("pip")
):
    sys.exit(1)

# No line end: on Windows, Bash would keep its CR.
sys.stdout.write(sys.executable)
