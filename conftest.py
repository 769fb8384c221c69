"""Here and not in tests/, because pytest takes plugins only from the top folder."""

import signal

pytest_plugins = ["real_parts", "scratch", "pytester"]

# A background job inherits an ignored SIGINT, and would pass that on to the programs that the tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)
