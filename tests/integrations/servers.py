"""Real HTTP and MQTT servers on loopback, and certificates for them."""

import http.server
import socket
import ssl
import subprocess
import threading
import time
from contextlib import contextmanager
from types import SimpleNamespace

from paho.mqtt import subscribe


def create_certificates(directory, *, subject_alt_name="IP:127.0.0.1"):
    """Create an authority with no key usage extension, as `openssl req -x509` does, and a server certificate."""
    directory.mkdir()
    (directory / "openssl.cnf").write_text("[req]\ndistinguished_name = name\n[name]\n")
    common = "openssl req -config openssl.cnf -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
    for options in (
        "-keyout ca.key -out ca.pem -subj /CN=ca -addext basicConstraints=critical,CA:TRUE",
        f"-keyout key.pem -out cert.pem -subj /CN=server -CA ca.pem -CAkey ca.key -addext subjectAltName={subject_alt_name}",  # noqa: E501
    ):
        subprocess.run(f"{common} {options}".split(), cwd=directory, check=True, capture_output=True)
    return SimpleNamespace(
        authority=directory / "ca.pem", certificate=directory / "cert.pem", key=directory / "key.pem"
    )


@contextmanager
def run_http_server(certificates=None):
    """Record each POST. The path /hang never responds, /trickle never finishes, and /status/N responds with N."""
    requests, stopping = [], threading.Event()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            requests.append(SimpleNamespace(path=self.path, headers=self.headers, body=body))
            if self.path == "/hang":
                stopping.wait()
            elif self.path == "/trickle":
                self.wfile.write(b"HTTP/1.1 200 OK\r\nSlow: ")
                while not stopping.wait(0.05):
                    self.wfile.write(b"x")
            else:
                self.send_response(int(self.path[-3:]) if self.path.startswith("/status/") else 200)
                self.send_header("Location", "/elsewhere")
                self.end_headers()

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if certificates:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificates.certificate, certificates.key)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        server.handle_error = lambda *_: None  # clients are expected to disconnect
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        url = f"{'https' if certificates else 'http'}://127.0.0.1:{server.server_port}"
        try:
            yield SimpleNamespace(url=url, requests=requests, release=stopping.set)
        finally:
            stopping.set()
            server.shutdown()


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Mosquitto:
    """A broker whose one user, "house" with the password "s3cret", may use only the topics under home/."""

    def __init__(self, program, directory):
        self.port, self._program, self._directory = find_free_port(), program, directory
        subprocess.run(["mosquitto_passwd", "-b", "-c", directory / "users", "house", "s3cret"], check=True)
        (directory / "acl").write_text("user house\ntopic readwrite home/#\n")

    def start(self, certificates=None):
        # `user root` only prevents root from switching to another user.
        settings = [f"listener {self.port} 127.0.0.1", "password_file users", "acl_file acl", "user root"]
        if certificates:
            settings += [f"certfile {certificates.certificate}", f"keyfile {certificates.key}"]
        (self._directory / "mosquitto.conf").write_text("\n".join(settings) + "\n")
        command = [self._program, "-c", "mosquitto.conf"]
        self._process = subprocess.Popen(command, cwd=self._directory, stderr=subprocess.DEVNULL)
        while self._process.poll() is None:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", self.port)) == 0:
                    return
            time.sleep(0.01)
        raise RuntimeError("Mosquitto did not start")

    def stop(self):
        self._process.terminate()
        self._process.wait()

    def fetch_retained_message(self, **options):
        """Return the topic and the payload of one retained message."""
        credentials = {"username": "house", "password": "s3cret"}
        message = subscribe.simple("home/#", hostname="127.0.0.1", port=self.port, auth=credentials, **options)
        return message.topic, message.payload.decode()
