import os
from pathlib import Path

# Tests start other interpreters, which must import the same package.
_PATHS = [Path(__file__).parents[2] / "bindings" / "python", Path(__file__).parent]
os.environ["PYTHONPATH"] = os.pathsep.join(map(str, _PATHS))
