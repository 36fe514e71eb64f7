"""The ordering, dropping and reporting of actions, with real programs and servers."""

import pytest
import soundfile

from recognizer.integrations import runner as runner_module
from recognizer.integrations.parser import read_commands
from recognizer.integrations.runner import ActionRunner
from tests.integrations.helpers import build_audio, wait_until, write_script
from tests.integrations.servers import run_http_server
from tests.sounds import RATE

BLOCKING_SCRIPT = "while [ ! -e release ]; do sleep 0.02; done"


@pytest.fixture
def warnings():
    return []


@pytest.fixture
def runner(warnings, tmp_path):
    with ActionRunner(dry_run=False, warn=warnings.append) as runner:
        yield runner
        (tmp_path / "release").touch()


@pytest.fixture
def submit_command(runner, write_commands):
    """Submit a command with these actions, and return its jobs."""

    def submit(toml, stream_time_s=0):
        (command,) = read_commands(write_commands(f'[[command]]\nsay = "word"\n{toml}')).commands
        return runner.submit_command(command, command.create_invocation(["word"]), stream_time_s)

    return submit


def test_a_hung_target_delays_no_other_target(submit_command, http_server):
    hung_jobs = submit_command(f'timeout_s = 600\npost.url = "{http_server.url}/hang"')
    with run_http_server() as other_server:
        program_job, post_job = submit_command(
            f'timeout_s = 600\nrun = ["env", "A=1", "sh", "-c", "{BLOCKING_SCRIPT}"]\npost.url = "{other_server.url}"'
        )
        (other_script_job,) = submit_command('run = ["env", "A=1", "sh", "-c", "true"]')
        wait_until(lambda: post_job.status == other_script_job.status == "succeeded")
    assert [job.status for job in (*hung_jobs, program_job)] == ["pending", "pending"]


def test_actions_on_one_target_run_in_order_and_a_failure_stops_none(submit_command, runner, warnings, tmp_path):
    code = "time.sleep(float(sys.argv[1]))\nprint(sys.argv[2], file=open('log', 'a'))\nsys.exit(sys.argv[2] == 'b')"
    write_script(tmp_path / "lamp", code)
    jobs = [submit_command(f'run = ["./lamp", "{s}", "{name}"]')[0] for s, name in [(0.3, "a"), (0, "b"), (0, "c")]]
    runner.close()
    assert (tmp_path / "log").read_text().split() == ["a", "b", "c"]
    assert [job.status for job in jobs] == ["succeeded", "failed", "succeeded"]
    assert len(warnings) == 1 and "could not run ./lamp 0 b. It exited with status 1" in warnings[0]


@pytest.mark.parametrize("stream_time_s", [0, 3600], ids=["live", "file"])
def test_an_action_behind_a_hung_one_is_dropped_and_never_runs(
    stream_time_s, submit_command, runner, http_server, warnings, monkeypatch
):
    monkeypatch.setattr(runner_module, "MAX_START_DELAY_S", 0.1)
    (hung_job,) = submit_command(f'timeout_s = 600\npost.url = "{http_server.url}/hang"')
    (late_job,) = submit_command(f'post.url = "{http_server.url}/late"', stream_time_s)
    wait_until(lambda: warnings and http_server.requests)
    assert (hung_job.status, late_job.status) == ("pending", "dropped") and "dropped after 0.1 s" in warnings[0]
    http_server.release()
    runner.close()
    assert [request.path for request in http_server.requests] == ["/hang"]


@pytest.mark.parametrize(
    ("interval_s", "expected"), [(0, {"succeeded", "dropped"}), (10, {"succeeded"})], ids=["live", "file"]
)
def test_a_backlog_is_dropped_only_if_a_live_stream_would_have_had_it(
    interval_s, expected, submit_command, runner, monkeypatch
):
    monkeypatch.setattr(runner_module, "MAX_START_DELAY_S", 1)
    jobs = [submit_command('run = ["sleep", "0.1"]', index * interval_s)[0] for index in range(20)]
    runner.close()
    assert {job.status for job in jobs} == expected


def test_a_timeout_is_reported_with_its_remedies(submit_command, runner, warnings):
    (job,) = submit_command('run = ["sleep", "600"]\ntimeout_s = 0.1')
    runner.close()
    assert job.status == "failed" and "stopped after 0.1 s" in warnings[0] and "detach = true" in warnings[0]


def test_cancelling_drops_queued_actions_and_waits_for_running_ones(submit_command, runner, warnings):
    jobs = [submit_command('run = ["sleep", "1"]')[0] for _ in range(2)]
    runner.close(cancel_queued=True)
    assert [job.status for job in jobs] == ["succeeded", "dropped"] and "listening has stopped" in warnings[0]


def test_the_run_option_keeps_the_order_of_words_and_reports_failures(run, library, tmp_path):
    code = "time.sleep(0.5 * (sys.argv[1] == 'lights on'))\nprint(sys.argv[1:], file=open('log', 'a'))\nsys.exit(4)"
    write_script(tmp_path / "handler", code)
    soundfile.write("a.wav", build_audio("lights on", 1, "music"), RATE)
    result = run("spot", "a.wav", "--run", "./handler")
    assert (tmp_path / "log").read_text().splitlines() == ["['lights on']", "['music']"]
    assert result.stderr.count("exited with status 4") == 2
