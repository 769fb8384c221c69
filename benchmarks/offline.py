"""Runs a command beside the server, inside a new network namespace: `unshare -rn python offline.py COMMAND...`.

promptfoo sends an event even with its telemetry switched off, so it runs only where there is nothing but loopback.
"""

import subprocess
import sys

from measure import OFFLINE_PORT, serving

subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
with serving(OFFLINE_PORT):
    sys.exit(subprocess.run(sys.argv[1:]).returncode)
