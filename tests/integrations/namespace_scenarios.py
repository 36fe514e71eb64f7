"""The parts of `test_network` that run inside its namespace: `python -m MODULE FUNCTION ARGUMENT...`."""

import asyncio
import json
import os
import signal
import subprocess
import sys
from contextlib import ExitStack, contextmanager

import httpx
from wyoming.info import Describe, Info
from zeroconf import ServiceBrowser, ServiceStateChange, Zeroconf

from tests.integrations.helpers import TIMEOUT_S, wait_until
from tests.integrations.servers import run_http_server
from tests.integrations.wyoming_client import send_requests
from tests.sounds import COMMAND

SERVICE_TYPE = "_wyoming._tcp.local."


@contextmanager
def run_wyoming(library, *options, **pipes):
    command = [*COMMAND, "wyoming", "--library", library, *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **pipes) as process:
        try:
            assert process.stdout.readline()
            yield process
        finally:
            process.send_signal(signal.SIGINT)


def describe_server():
    return asyncio.run(send_requests("tcp://127.0.0.1:10400", Describe()))[0]


def browse_services(library, host):
    """Two servers that must stay silent start first, so that they would be found first."""
    changes = []
    with Zeroconf(interfaces=["10.1.0.1"]) as zeroconf, ExitStack() as stack:
        ServiceBrowser(zeroconf, SERVICE_TYPE, [lambda name, state_change, **_: changes.append((name, state_change))])
        stack.enter_context(run_wyoming(library, "--uri=tcp://127.0.0.1:10401"))
        stack.enter_context(run_wyoming(library, "--uri=tcp://0.0.0.0:10402", "--no-zeroconf"))
        with run_wyoming(library, f"--uri=tcp://{host}:10400"):
            wait_until(lambda: any("-10400." in name for name, _ in changes))
            infos = [zeroconf.get_service_info(SERVICE_TYPE, name, 1000 * TIMEOUT_S) for name in dict(changes)]
        wait_until(lambda: changes[-1][1] == ServiceStateChange.Removed)
    return [(info.parsed_addresses(), info.port) for info in infos]


def serve_without_network(library):
    with run_wyoming(library, "--uri=tcp://0.0.0.0:10400", stderr=subprocess.PIPE) as process:
        assert any("Cannot announce" in line for line in process.stderr)
        return describe_server().type


def run_addon(directory, ingress_port):
    with run_http_server() as supervisor:
        command = [sys.executable, "addon/run.py", "--data", directory, "--config", directory]
        environment = os.environ | {"SUPERVISOR_TOKEN": "secret"}
        with subprocess.Popen([*command, "--supervisor", supervisor.url], env=environment, stdout=2) as process:
            try:
                wait_until(lambda: supervisor.requests or process.poll() is not None)
                (request,) = supervisor.requests
                result = {"discovery": json.loads(request.body), "authorization": request.headers["Authorization"]}
                result["wake_words"] = [model.name for model in Info.from_event(describe_server()).wake[0].models]
                for key, host in {"ingress_status": "172.30.32.2", "direct_status": "127.0.0.1"}.items():
                    url = f"http://{host}:{ingress_port}/api/library"
                    result[key] = httpx.get(url, trust_env=False, timeout=TIMEOUT_S).status_code
            finally:
                process.terminate()
    return result | {"exit_status": process.returncode}


if __name__ == "__main__":
    assert os.readlink("/proc/self/ns/net") != os.environ["OUTER_NAMESPACE"]  # noqa: PTH115
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
