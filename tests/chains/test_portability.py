import os
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = """
import hashlib
import mcmc_barriers as mb

for model, beta in (mb.SparsePCA(3000, 20, 3.0), 2.0), (mb.RademacherTensor(40, 3.0, 3), 12.0):
    trace = mb.sample(model.draw(0), mb.Glauber(beta), steps=20000, chains=2, seed=0)
    print(hashlib.sha256(trace.final_state.tobytes() + trace.posterior.energy.values.tobytes()).hexdigest())
"""


@pytest.mark.slow
def test_a_generic_processor_gives_the_same_chains():
    """So the tests of the law cover it too. Setting NUMBA_CPU_NAME=generic runs all of them that way."""
    outputs = [
        subprocess.run(
            [sys.executable, "-c", SCRIPT],
            env=os.environ | extra,
            cwd=Path(__file__).parents[2],
            capture_output=True,
            text=True,
            check=True,
        ).stdout
        for extra in ({}, {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""})
    ]
    assert len(outputs[0].split()) == 2
    assert outputs[0] == outputs[1]
