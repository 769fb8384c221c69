"""Here and not in tests/, because pytest takes plugins only from the top folder."""

pytest_plugins = ["real_parts", "scratch", "pytester"]
