"""The `run` action, with real programs."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
import soundfile

from recognizer.errors import ActionError, CommandsError
from recognizer.integrations.parser import read_commands
from tests.integrations.helpers import SPECIAL_WORD, TIMEOUT_S, build_audio, wait_until, write_script
from tests.sounds import COMMAND, RATE


def test_a_program_gets_each_slot_as_one_argument_and_runs_in_the_file_directory(execute_action, tmp_path):
    write_script(tmp_path / "dump", "json.dump(sys.argv[1:], open('argv', 'w'))")
    execute_action("""run = ["./dump", "{word}", "--to={level}%", "{{level}}", "${HOME}", 7]""")
    assert json.loads((tmp_path / "argv").read_text()) == [SPECIAL_WORD, "--to=20%", "{level}", "${HOME}", "7"]


@pytest.mark.parametrize("detach", ["false", "true"])
def test_a_program_that_fails_or_is_missing_is_reported(detach, execute_action):
    with pytest.raises(ActionError, match="status 3"):
        execute_action(f'run = ["sh", "-c", "exit 3"]\ndetach = {detach}')
    with pytest.raises(ActionError, match="no program"):
        execute_action(f'run = ["./absent"]\ndetach = {detach}')


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_timeout_kills_the_program_and_its_children(execute_action, tmp_path):
    with pytest.raises(TimeoutError):
        execute_action("""run = ["sh", "-c", "sleep 600 & echo $! > child; wait"]""", timeout_s=1)
    command_line = Path(f"/proc/{(tmp_path / 'child').read_text().strip()}/cmdline")
    wait_until(lambda: not (command_line.exists() and command_line.read_bytes()))


def test_a_detached_program_outlives_its_timeout_and_the_listener(library, write_commands, tmp_path):
    code = "for _ in range(6000):\n    if os.path.exists('quit'): break\n    time.sleep(0.02)\n"
    write_script(tmp_path / "editor", code + "print('output', flush=True)\nopen('saved', 'w')")
    path = write_commands('[[command]]\nsay = "open"\nrun = ["./editor"]\ndetach = true\ntimeout_s = 0.1')
    soundfile.write(tmp_path / "a.wav", build_audio("open"), RATE)
    command = [*COMMAND, "spot", tmp_path / "a.wav", "--commands", path, "--library", library]
    result = subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT_S)  # returns once the pipes close
    assert (result.returncode, result.stderr) == (0, "") and not (tmp_path / "saved").exists()
    (tmp_path / "quit").touch()
    wait_until((tmp_path / "saved").exists)


@pytest.mark.parametrize(
    "argv",
    [
        ["sh", "-c", "echo {word}"],
        ["sh", "-c", "{word}"],
        ["env", "A=1", "sh", "-c", "echo {word}"],
        ["bash", "-ce", "echo {word}"],
        ["bash", "-c", "-e", "--", "{word}"],
        ["bash", "-euo", "pipefail", "-c", "{word}"],
        ["bash", "-c", "-o", "pipefail", "{word}"],
        ["timeout", "5", "nice", "/bin/dash", "-xc", "echo '{word}'"],
        ["./wrapper", "busybox", "sh", "-c", "{word}"],
        ["./renamed-shell", "-c", "echo {word}"],
        ["env", "-S", "echo {word}"],
        ["fish", "--command=echo {word}"],
        ["su", "pi", "-c", "{word}"],
        ["python3.15", "-X", "utf8", "-c", "print('{word}')"],
        ["python", "-cprint('{word}')"],
        ["perl", "-le", "print '{word}'"],
        ["node", "--eval=console.log('{word}')"],
        ["osascript", "-e", "beep", "-e", 'say "{word}"'],
        ["awk", "-v", "a=1", 'BEGIN { print "{word}" }'],
        ["ssh", "pi", "echo", "{word}"],
        ["sudo", "watch", "echo", "{word}"],
        ["C:\\Windows\\CMD.EXE", "/c", "echo", "{word}"],
        ["lamp.bat", "{word}"],
    ],
    ids=" ".join,
)
def test_a_slot_value_that_would_be_parsed_as_code_is_rejected(argv, write_commands):
    def parse_with_value(value):
        lists = f"lists.word = {json.dumps(['plain', value])}\n"
        return read_commands(write_commands(f"{lists}[[command]]\nsay = '{{word}}'\nrun = {json.dumps(argv)}"))

    with pytest.raises(CommandsError, match="as code"):
        parse_with_value(SPECIAL_WORD)
    assert parse_with_value("बत्ती 2.5").commands


@pytest.mark.parametrize(
    "argv",
    [
        ["sh", "-c", 'printf %s "$1" > output', "sh", "{word}"],
        ["env", "W={word}", "bash", "-ceo", "pipefail", 'printf %s "$W" > output'],
        [sys.executable, "-c", "import sys; open('output', 'w').write(sys.argv[1])", "{word}"],
        [sys.executable, "dump", "-c", "{word}"],
        ["./dump", "watch", "-c", "{word}"],
    ],
    ids=range(5),
)
def test_a_slot_value_passed_as_data_arrives_unchanged(argv, execute_action, tmp_path):
    write_script(tmp_path / "dump", "open('output', 'w').write(sys.argv[-1])")
    execute_action(f"run = {json.dumps(argv)}")
    assert (tmp_path / "output").read_text() == SPECIAL_WORD and not (tmp_path / "oops").exists()
