"""A real S3 server on loopback, and a proxy in front of it that counts, delays and breaks requests."""

import contextlib
import hashlib
import hmac
import http.client
import http.server
import json
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import NamedTuple

HOW = "SeaweedFS: `micromamba create -y -p DIR -c conda-forge seaweedfs`, then put DIR/bin on the PATH"
BUCKET, KEYS = "test-bucket", {"access_key_id": "test-key-id", "secret_access_key": "test-secret"}
PORT_VARIABLE = "ECHO_STORAGE_TEST_S3_PORT"
_PORTS = ("master.port", "volume.port", "filer.port", "s3.port")


def is_installed():
    return shutil.which("weed") is not None


def storage(port, prefix, **options):
    """Always with an endpoint and keys, so that no client looks elsewhere for them."""
    fixed = {"endpoint": f"http://127.0.0.1:{port}", "region": "us-east-1", "allow_http": True, **KEYS}
    return {"url": f"s3://{BUCKET}/{prefix}", "options": fixed | options}


class Endpoint:
    """A server that is running, or about to."""

    def __init__(self, port):
        self.port = port

    def comes_up(self, has_ended=lambda: False):
        deadline = time.monotonic() + 90
        while not self._takes_a_write():
            if has_ended() or time.monotonic() > deadline:
                return False
            time.sleep(0.2)
        return True

    def client(self):
        from obstore.store import S3Store  # Here, because `run_beside_a_server` must do without it.

        options = storage(self.port, "")["options"]
        transport = {"allow_http": options.pop("allow_http")}
        return S3Store(BUCKET, config=options, client_options=transport, retry_config={"max_retries": 0})

    def put_raw(self, path, query="", body=b""):
        """A signed PUT of what obstore cannot send, such as a key that ends in a slash or a bucket's settings."""
        stamp = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
        scope = [stamp[:8], "us-east-1", "s3", "aws4_request"]
        body_hash = hashlib.sha256(body).hexdigest()
        headers = {"host": f"127.0.0.1:{self.port}", "x-amz-content-sha256": body_hash, "x-amz-date": stamp}
        lines = [f"{name}:{value}" for name, value in headers.items()]
        request = "\n".join(["PUT", f"/{path}", query, *lines, "", ";".join(headers), body_hash])
        to_sign = "\n".join(["AWS4-HMAC-SHA256", stamp, "/".join(scope), hashlib.sha256(request.encode()).hexdigest()])
        signature = f"AWS4{KEYS['secret_access_key']}".encode()
        for part in [*scope, to_sign]:
            signature = hmac.digest(signature, part.encode(), "sha256")
        authorization = (
            f"AWS4-HMAC-SHA256 Credential={KEYS['access_key_id']}/{'/'.join(scope)}, "
            f"SignedHeaders={';'.join(headers)}, Signature={signature.hex()}"
        )
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port)) as connection:
            connection.request("PUT", f"/{path}?{query}", body, headers | {"authorization": authorization})
            reply = connection.getresponse()
            assert reply.status == 200, reply.read()

    def _takes_a_write(self):
        with contextlib.suppress(Exception):
            return self.client().put(
                f"ready/{time.time()}", b"1", mode="create"
            )  # An administrator's first write makes the bucket.
        return False


class Server(Endpoint):
    def __init__(self, folder):
        self._folder, self._process = folder, None
        with contextlib.ExitStack() as stack:
            free = [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(8)]
        self._ports = dict(zip([*_PORTS, *(name + ".grpc" for name in _PORTS)], free, strict=True))
        super().__init__(self._ports["s3.port"])
        keys = {"accessKey": KEYS["access_key_id"], "secretKey": KEYS["secret_access_key"]}
        identity = {"name": "test", "credentials": [keys], "actions": ["Admin", "Read", "Write", "List"]}
        (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *exc):
        self.kill()

    def start(self):
        self.launch()
        if not self.comes_up(lambda: self._process.poll() is not None):
            self.kill()
            raise RuntimeError((self._folder / "log").read_text()[-2000:])

    def launch(self):
        flags = [
            *("-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-volume.max=30"),
            *("-master.volumeSizeLimitMB=64", "-s3", "-s3.config=s3.json", "-s3.port.iceberg=0"),
            *(f"-{name}={port}" for name, port in self._ports.items()),
        ]
        with (self._folder / "log").open("a") as log:
            self._process = subprocess.Popen(
                ["weed", "server", *flags],
                cwd=self._folder,
                stdout=log,
                stderr=log,
                env={"PATH": os.environ["PATH"], "HOME": str(self._folder)},
            )

    def kill(self):
        self._process.kill()
        self._process.wait()


class Answer(NamedTuple):
    """In the answer to a delete, `<Key/>` stands for the key that was named."""

    status: int
    body: str


def refusal(status, code):
    return Answer(status, f"<Error><Code>{code}</Code><Message>{code}</Message></Error>")


class Proxy(http.server.ThreadingHTTPServer):
    """`fault(method, path, headers)` may give a status or an `Answer` to send, or "drop" to lose the reply."""

    request_queue_size = 128

    def __init__(self, upstream):
        super().__init__(("127.0.0.1", 0), _Relay)
        self.upstream, self.port, self.requests, self.delay = upstream, self.server_port, [], 0
        self.fault = lambda method, path, headers: None
        self.ignored = None  # A conditional header that is not to be honoured.
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *exc):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """Clients hang up, as they may."""

    def count(self, work):
        self.requests.clear()
        work()
        return len(self.requests)


class _Relay(http.server.BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def relay(self):
        body, proxy = self.rfile.read(int(self.headers.get("Content-Length", 0))), self.server
        proxy.requests.append((self.command, self.path))
        time.sleep(proxy.delay)
        if isinstance(fault := proxy.fault(self.command, self.path, self.headers), int):
            return self.answer(fault, [("Content-Length", "0")], b"")
        if isinstance(fault, Answer):
            data = b"" if self.command == "HEAD" else fault.body.encode()
            if key := re.search(rb"<Key>.*?</Key>", body):
                data = data.replace(b"<Key/>", key[0])
            return self.answer(fault.status, [("Content-Length", str(len(data)))], data)
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", proxy.upstream)) as upstream:
            upstream.request(self.command, self.path, body, dict(self.headers))
            reply = upstream.getresponse()
            data = reply.read()
        if reply.status == 412 and proxy.ignored and proxy.ignored in self.headers:
            return self.answer(200, [("Content-Length", "0"), ("ETag", '"0"')], b"")
        if callable(fault):  # It runs between the server's doing the request and the loss of its reply.
            fault()
        if fault:
            self.close_connection = True
            return None
        headers = [each for each in reply.getheaders() if each[0].lower() != "transfer-encoding"]
        sized = [] if reply.getheader("Content-Length") else [("Content-Length", str(len(data)))]
        return self.answer(reply.status, headers + sized, data)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = relay

    def answer(self, status, headers, data):
        self.send_response_only(status)
        for header in headers:
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(data)


def run_beside_a_server(command):
    """For tests under Wine, which cannot start a server themselves. This needs only the standard library."""
    with tempfile.TemporaryDirectory() as folder:
        server = Server(Path(folder))
        server.launch()
        try:
            return subprocess.call(command, env=os.environ | {PORT_VARIABLE: str(server.port)})
        finally:
            server.kill()


if __name__ == "__main__":
    sys.exit(run_beside_a_server(sys.argv[1:]))
