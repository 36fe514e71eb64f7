import os
import re
import shutil
import subprocess

import pytest

from recognizer.cli.group import cli
from tests.sounds import ROOT

UNIT = ROOT / "systemd" / "recognizer.service"


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd")
def test_systemd_accepts_the_unit(tmp_path):
    program = tmp_path / "recognizer/.venv/bin/recognizer"
    program.parent.mkdir(parents=True)
    program.touch(0o755)
    environment = os.environ | {"HOME": str(tmp_path), "XDG_RUNTIME_DIR": str(tmp_path)}
    result = subprocess.run(
        ["systemd-analyze", "--user", "verify", UNIT], env=environment, capture_output=True, text=True
    )
    assert result.returncode == 0 and UNIT.name not in result.stderr, result.stderr  # an unknown key only warns


def test_the_unit_gives_options_that_exist():
    name, *arguments = re.search(r"^ExecStart=\S+ (.*)", UNIT.read_text(), re.MULTILINE)[1].split()
    assert cli.commands[name].make_context(name, arguments).params["commands"].name == "house.toml"
