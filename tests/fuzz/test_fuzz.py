import json
import subprocess
import sys

import pytest

from tests.support.machine import ROOT


@pytest.mark.skipif(sys.platform != "linux", reason="it caps its memory through /proc")
def test_the_decoders_survive_damage_and_agree_with_fastavro():
    figures = json.loads(subprocess.check_output([sys.executable, "-m", "tests.fuzz", "100"], cwd=ROOT))
    assert figures["refused"] > 500 and figures["same_as_fastavro"] > 2_000 and figures["windows_sealed"]
