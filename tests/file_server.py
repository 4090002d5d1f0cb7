"""A local stand-in for a data host, which misbehaves as it is told to."""

import hashlib
import io
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np

from aoc_app.data.catalogue import Entry, all_entries
from tests.support import tiny_arrays


@dataclass
class Host:
    """`answers` are given in turn, and then the file. A number is a status, a pair is a status
    and its Retry-After, "cut" and "stall" send a third, and "page" and "other" something else."""

    body: bytes
    entry: Entry = None
    answers: list = field(default_factory=list)
    ranges: bool = True
    requests: list = field(default_factory=list)  # their headers
    go_on: threading.Event = field(default_factory=threading.Event)

    @property
    def starts(self):
        """Of the ranges that were asked for."""
        return [int(headers["Range"][6:-1]) for headers in self.requests if "Range" in headers]

    def answer(self, request):
        self.requests.append(request.headers)
        answer = self.answers.pop(0) if self.answers else "file"
        status, headers, content = 200, {}, self.body
        if isinstance(answer, int | tuple):
            status, wait = answer if isinstance(answer, tuple) else (answer, None)
            headers, content = {"Retry-After": wait} if wait else {}, b""
        elif answer == "page":
            headers, content = {"Content-Type": "text/html"}, b"<html>Sign in</html>"
        elif answer == "other":
            content = content[::-1]
        elif self.ranges and "Range" in request.headers:
            status, start, size = 206, self.starts[-1], len(content)
            headers = {"Content-Range": f"bytes {start}-{size - 1}/{size}"}
            content = content[start:]
        request.send_response(status)
        for name, value in (headers | {"Content-Length": len(content)}).items():
            request.send_header(name, value)
        request.end_headers()
        request.wfile.write(content[: (third := len(self.body) // 3)])
        while answer == "stall" and not self.go_on.wait(0.02):
            request.wfile.write(content[third : (third := third + 64)])
        if answer != "cut":
            request.wfile.write(content[third:])


@contextmanager
def hosting():
    """A host, with an entry for OrganAMNIST that points to it."""
    np.savez(buffer := io.BytesIO(), **tiny_arrays((240, 240, 240), 28, 1))
    host = Host(buffer.getvalue())

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            with suppress(ConnectionError):
                host.answer(self)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as http:
        threading.Thread(target=http.serve_forever, args=[0.01]).start()
        url, md5 = f"http://127.0.0.1:{http.server_port}/file", hashlib.md5(host.body).hexdigest()
        host.entry = replace(all_entries()["organamnist"], url=url, md5=md5)
        try:
            yield host
        finally:
            host.go_on.set()
            http.shutdown()
