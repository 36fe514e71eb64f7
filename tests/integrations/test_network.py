"""Servers that listen beyond loopback: zeroconf and the add-on. Each runs in a private network namespace."""

import json
import os
import shutil
import subprocess
import sys

import pytest
import yaml

from recognizer import Recognizer, __version__
from tests.integrations.helpers import needs_espeak
from tests.sounds import ROOT

UNSHARE = ["unshare", "--map-root-user", "--net"]
# A link whose both ends are inside the namespace, so that no packet can leave it.
SETUP = "ip link set lo up; ip link add name v0 type veth peer name v1; ip link set v0 up; ip link set v1 up"


@pytest.fixture
def run_in_namespace():
    """Run a function of `namespace_scenarios`, and return its result."""
    if not (shutil.which("unshare") and shutil.which("ip")) or subprocess.call([*UNSHARE, "sh", "-ec", SETUP]):
        pytest.skip("needs iproute2, and permission to create a network namespace")

    def run_scenario(setup, *arguments):
        scenario = [sys.executable, "-m", "tests.integrations.namespace_scenarios", *map(str, arguments)]
        command = [*UNSHARE, "sh", "-ec", f'{SETUP}; {setup}; exec "$@"', "sh", *scenario]
        environment = os.environ | {"OUTER_NAMESPACE": os.readlink("/proc/self/ns/net")}  # noqa: PTH115
        return json.loads(subprocess.check_output(command, cwd=ROOT, env=environment, timeout=300))

    return run_scenario


ONE_ADDRESS = "ip address add 10.1.0.1/24 dev v0"
TWO_ADDRESSES = f"{ONE_ADDRESS}; ip address add 10.2.0.1/24 dev v1; ip route add default dev v0"


@pytest.mark.parametrize(
    ("setup", "host"), [(ONE_ADDRESS, "0.0.0.0"), (TWO_ADDRESSES, "0.0.0.0"), (TWO_ADDRESSES, "10.1.0.1")]
)
def test_a_public_server_is_announced_at_one_address_and_withdrawn(setup, host, run_in_namespace, library):
    result = run_in_namespace(setup, "browse_services", library, host)
    assert result == [[["10.1.0.1"], 10400]]


def test_a_server_with_no_network_warns_and_serves(run_in_namespace, library):
    assert run_in_namespace("true", "serve_without_network", library) == "info"


@needs_espeak
def test_the_addon_types_its_words_serves_both_ports_and_announces_itself(run_in_namespace, tmp_path):
    config = yaml.safe_load((ROOT / "addon/config.yaml").read_text())
    options = config["options"] | {"sentences": "sentences", "keep": 5, "fallback": "tcp://127.0.0.1:10300"}
    assert options.keys() == config["schema"].keys() and config["version"] == __version__
    (tmp_path / "options.json").write_text(json.dumps(options))
    (tmp_path / "sentences").mkdir()
    (tmp_path / "sentences/a.yaml").write_text("language: en\nintents: {A: {data: [{sentences: ['lights (on|off)']}]}}")
    result = run_in_namespace("ip address add 172.30.32.2/23 dev v0", "run_addon", tmp_path, config["ingress_port"])
    assert result["discovery"]["service"] in config["discovery"] and result["authorization"] == "Bearer secret"
    assert result["discovery"]["config"]["uri"].endswith(":10400") and result["wake_words"] == ["hey computer"]
    assert (result["ingress_status"], result["direct_status"], result["exit_status"]) == (200, 403, 0)
    assert [word.word for word in Recognizer(tmp_path / "words.sqlite").words()] == [
        "hey computer",
        "lights",
        "off",
        "on",
    ]
