"""Every client scenario of the official suite, one at a time because some measure time."""

import re
import shlex
import subprocess
import sys
import unittest

from project import HERE

# This one fails if a reconnection is 200 ms late, which a busy machine can cause.
TRIES = {"sse-retry": 5}


def conformance(*args):
    command = ["conformance", *args]
    return subprocess.run(
        command, capture_output=True, text=True, timeout=90, check=False
    )


class Conformance(unittest.TestCase):
    def test_scenarios(self):
        lines = (HERE / "expected-failures.txt").read_text().splitlines()
        expected = {line.split(": ")[0] for line in lines if not line.startswith("#")}
        listed = conformance("list", "--client").stdout
        scenarios = re.findall(r"^  - (\S+)", listed, re.MULTILINE)
        self.assertTrue(scenarios)
        self.assertLessEqual(expected, set(scenarios))
        driver = shlex.join([sys.executable, str(HERE / "driver.py")])
        passed = 0
        for name in scenarios:
            for _ in range(TRIES.get(name, 1)):
                ran = conformance("client", "--command", driver, "--scenario", name)
                if ran.returncode == 0:
                    break
            passed += ran.returncode == 0
            with self.subTest(name):
                if name in expected:
                    self.assertTrue(
                        ran.returncode, "remove it from expected-failures.txt"
                    )
                else:
                    self.assertEqual(ran.returncode, 0, ran.stdout + ran.stderr)
        print(f"{passed} of {len(scenarios)} scenarios pass", file=sys.stderr)
