"""`serve` as a real process: beyond loopback, and as a user who may not write. It needs Linux's namespaces."""

import shutil
import signal
import subprocess
from contextlib import contextmanager
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from tests.sounds import COMMAND, get_test_path, parse_json_lines
from tests.web.browsing import choose_files, get_button, open_view

OWN_NETWORK = ["unshare", "--user", "--map-root-user", "--net"]
pytestmark = pytest.mark.skipif(
    not all(map(shutil.which, ("unshare", "ip", "curl"))) or subprocess.run([*OWN_NETWORK, "true"]).returncode != 0,
    reason="needs user namespaces, iproute2 and curl",
)


@contextmanager
def started(*command):
    """Run a command, and give its process and first line."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process, process.stdout.readline().strip()
        finally:
            process.kill()


def inside(process):
    return ["nsenter", "--target", str(process.pid), "--user", "--net", "--preserve-credentials"]


def test_another_host_is_answered_only_with_the_token(library):
    """Two hosts on one cable, in namespaces that reach nothing else."""
    serve = [*COMMAND, "serve", "--host", "0.0.0.0", "--port", "80", "--token", "sesame", "--library", library]
    with (
        started(*OWN_NETWORK, *serve) as (server, _),
        started(*inside(server), "unshare", "--net", "sh", "-c", "echo; exec sleep 600") as (client, _),
    ):
        cable = f"link add name cable type veth peer name cable netns {client.pid}"
        for host, steps in ((server, [cable, "address add 192.0.2.1/24"]), (client, ["address add 192.0.2.2/24"])):
            script = "\n".join(steps) + " dev cable\nlink set cable up\n"
            subprocess.run([*inside(host), "ip", "-batch", "-"], input=script, text=True, check=True)

        def ask(*options):
            curl = ["curl", "-qsS", "--noproxy", "*", "--data-binary", f"@{get_test_path('help')}", *options]
            return parse_json_lines(
                subprocess.check_output([*inside(client), *curl, "192.0.2.1/api/recognize"], text=True)
            )[0]

        assert "token is missing" in ask()["error"]
        assert "token is missing or wrong" in ask("--oauth2-bearer", "barley")["error"]
        assert ask("--oauth2-bearer", "sesame")["word"] == "help"


def test_a_read_only_library_can_be_tried_and_a_suspended_server_is_reported(library, visit, tmp_path):
    folder = tmp_path / "read-only"
    folder.mkdir()
    copy = shutil.copy(library, folder / "words.sqlite")
    copy.chmod(0o444)
    folder.chmod(0o555)
    as_nobody = ["unshare", "--user"]  # so that root, too, is held to permissions
    with started(*as_nobody, *COMMAND, "serve", "--port", "0", "--no-token", "--library", copy) as (process, link):
        page = visit(SimpleNamespace(link=link, address=link.rstrip("/")))
        get_button(page, "Delete take 1").click()
        expect(page.locator(".problem")).to_contain_text("read-only")
        expect(page.locator("#undo-bar")).to_be_hidden()
        open_view(page, "Try it")
        choose_files(page, "Try files", get_test_path("help"))
        expect(page.get_by_role("heading", level=3)).to_have_text("help")

        process.send_signal(signal.SIGSTOP)
        expect(page.locator(".problem")).to_contain_text("does not answer")
        process.send_signal(signal.SIGCONT)
        expect(page.locator(".problem")).to_have_count(0)
    assert copy.read_bytes() == library.read_bytes()
