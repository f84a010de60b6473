"""The tools behind the documented figures are too slow to run here, but must keep loading."""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_every_benchmark_experiment_and_soak_imports():
    names = [f"tools.{p.parent.name}.{p.stem}" for p in ROOT.glob("tools/*/[!_]*.py")]
    assert len(names) > 30
    subprocess.run([sys.executable, "-c", f"import {', '.join(names)}"], cwd=ROOT, check=True)
