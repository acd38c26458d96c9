"""An HTTP server on loopback that serves a folder, or what was PUT, with ranges and faults on demand."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote


class FileServer:
    def __init__(self, folder=None):
        self.folder = folder
        self.stored = {}
        self.serves_json = False  # a folder's index.json, in place of its index.html
        self.requests = []  # path and Range header
        self.faults = []  # for the next requests: a status, or "cut" for half of the body
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.owner = self
        self.url = f"http://127.0.0.1:{self._http.server_port}"
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()

    def content(self, path):
        if self.folder is None:
            return self.stored.get(path)
        path = path.removeprefix(self.url)  # from a client that takes this server for its proxy
        file = self.folder / (
            path.lstrip("/") + f"index.{'json' if self.serves_json else 'html'}" * path.endswith("/")
        )
        return file.read_bytes() if file.is_file() else None

    def close(self):
        self._http.shutdown()
        self._http.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        # As S3 does, which is why a link must encode its plus signs.
        server, path = self.server.owner, unquote(self.path.replace("+", " "))
        server.requests.append((path, self.headers["Range"]))
        content, fault = server.content(path), server.faults.pop(0) if server.faults else None
        if content is None or isinstance(fault, int):
            return self._reply(fault or 404)
        start = int(self.headers["Range"][6:].partition("-")[0] or 0) if self.headers["Range"] else 0
        return self._reply(206 if start else 200, content[start:], cut=fault == "cut")

    do_HEAD = do_GET

    def do_PUT(self):
        self.server.owner.stored[self.path] = self.rfile.read(int(self.headers["Content-Length"]))
        self._reply(201)

    def _reply(self, status, body=b"", cut=False):
        self.send_response(status)
        page = "application/vnd.pypi.simple.v1+json" if self.server.owner.serves_json else "text/html"
        self.send_header("Content-Type", page if self.path.endswith("/") else "application/octet-stream")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body[: len(body) // 2] if cut else body)

    def log_message(self, *_):
        pass
