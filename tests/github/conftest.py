import contextlib
import sys

import pytest
from act_lab import Lab
from loopback_network import LoopbackNetwork


@pytest.fixture
def lab(tmp_path):
    if sys.platform != "linux":
        pytest.skip("act runs in a network namespace, which needs Linux")
    with contextlib.closing(LoopbackNetwork()) as network, contextlib.closing(Lab(tmp_path, network)) as lab:
        yield lab
