"""Checks that the C++ decoder continues prompts with SmolLM2 as examples/generate.py does.

    python tests/oracle/cpp_decoder.py [PROGRAM]

PROGRAM is `generate` of examples/cpp. By default, that project is built here first.
"""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
sys.path.append(str(ROOT / "examples"))
QUESTIONS = "Why do mushrooms grow in rings?", "Write a C++ function that reverses a string.", "Hi!"
LIMIT = 48


def built_program():
    subprocess.run(["ctest", "--test-dir", ROOT / "build", "-R", "^example$"], check=True)
    return ROOT / "build/tests/example/generate"


def compare(program):
    import generate

    folder = Path(generate.model_file(generate.MODEL, "config.json")).parent
    tokenizer = generate.Tokenizer.from_file(generate.model_file(generate.MODEL, "tokenizer.json"))
    network, differences = generate.load(generate.MODEL, 32), 0
    for question in QUESTIONS:
        prompt = tokenizer.encode(generate.CHAT.format(question)).ids
        expected = list(network.generate(prompt, LIMIT))
        output = subprocess.check_output([program, folder, *map(str, [LIMIT, *prompt])])
        same = list(map(int, output.split())) == expected
        print(f"{len(expected)} tokens {'agree' if same else 'DIFFER'}: {question}")
        differences += not same
    return differences


if __name__ == "__main__":
    sys.exit(compare(sys.argv[1] if sys.argv[1:] else built_program()))
