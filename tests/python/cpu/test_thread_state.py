"""How the module reaches its thread-local variables."""

import platform
import re
import subprocess
import sys
from pathlib import Path

import pytest

from sporeling import _core


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the fault is in glibc for x86-64")
def test_only_the_mode_is_reached_through_a_descriptor_and_nothing_needs_static_space():
    command = [Path(sys.executable).with_name("readelf"), "-rdW", _core.__file__]
    listing = subprocess.check_output(command, text=True)
    assert len(re.findall("R_X86_64_TLSDESC", listing)) == 1
    assert not re.search("R_X86_64_TPOFF|STATIC_TLS", listing)
