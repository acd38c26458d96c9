"""An HTTP server on loopback with GitHub's habits: JSON, a token, pages, and faults on demand."""

import json
import re
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

TOKEN = "ghs_onlyForTheLoopbackServer"


@dataclass
class Request:
    method: str
    path: str
    query: dict
    headers: dict  # names in lower case
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


@dataclass
class Reply:
    status: int = 200
    content: object = None  # bytes are sent as they are, anything else as JSON
    headers: dict = field(default_factory=dict)


@dataclass
class Exchange:
    template: str
    request: Request
    reply: Reply


@dataclass
class _Fault:
    method: str
    ending: str
    reply: object
    after_acting: bool


HANG_UP = "hang up"
STALL = "stall"


def refusal(status, message, headers=None):
    return Reply(status, {"message": message}, headers or {})


class Server:
    def __init__(self):
        self.requests = []  # all that arrived
        self.exchanges = []  # those that a route answered
        self.page_size = 2  # so that every list in a test has pages
        self._routes = []
        self._faults = []
        self.closing = threading.Event()
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.owner = self
        self.url = f"http://127.0.0.1:{self._http.server_port}"
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self.closing.set()
        self._http.shutdown()
        self._http.server_close()

    def route(self, method, template, handler):
        """Answer with `handler(request, **fields)`, which returns a Reply or its content. Later routes win.

        `template` is spelt as in GitHub's OpenAPI description: /repos/{owner}/{repo}/releases
        """
        pattern = re.compile(re.sub(r"\{(\w+)\}", r"(?P<\1>[^/]+)", template))
        self._routes.insert(0, (method, template, pattern, handler))

    def fail(self, method, ending, reply, times=1, after_acting=False):
        """Give the next requests whose path ends so a Reply, HANG_UP or STALL instead of their answer."""
        self._faults += [_Fault(method, ending, reply, after_acting)] * times

    def page(self, request, items, key=None, **beside):
        number = int(request.query.get("page", 1))
        size = min(self.page_size, int(request.query.get("per_page", 30)))
        chosen = items[(number - 1) * size : number * size]
        following = f"{self.url}{request.path}?{urlencode({**request.query, 'page': number + 1})}"
        headers = {"Link": f'<{following}>; rel="next"'} if number * size < len(items) else {}
        return Reply(200, {key: chosen, "total_count": len(items), **beside} if key else chosen, headers)

    @property
    def writes(self):
        return [(request.method, request.path) for request in self.requests if request.method != "GET"]

    def answer(self, request):
        self.requests.append(request)
        for fault in self._faults:
            if request.method == fault.method and request.path.endswith(fault.ending):
                self._faults.remove(fault)
                if fault.after_acting:
                    self._act(request)
                return fault.reply
        return self._act(request)

    def _act(self, request):
        given = request.headers.get("authorization")
        if given != f"Bearer {TOKEN}" and (given or request.method != "GET"):
            return refusal(401, "Bad credentials")
        for method, template, pattern, handler in self._routes:
            if method == request.method and (found := pattern.fullmatch(request.path)):
                reply = handler(request, **{name: unquote(text) for name, text in found.groupdict().items()})
                reply = reply if isinstance(reply, Reply) else Reply(200, reply)
                self.exchanges.append(Exchange(template, request, reply))
                return reply
        return refusal(404, "Not Found")


class _Handler(BaseHTTPRequestHandler):
    def _serve(self):
        address = urlsplit(self.path)
        headers = {name.lower(): value for name, value in self.headers.items()}
        body = self.rfile.read(int(headers.get("content-length", 0)))
        server = self.server.owner
        reply = server.answer(
            Request(self.command, address.path, dict(parse_qsl(address.query)), headers, body)
        )
        if reply == STALL:
            server.closing.wait()
        if not isinstance(reply, Reply):
            return
        content = b"" if reply.status == 204 else reply.content
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response_only(reply.status)
        for name, value in {"Date": self.date_time_string(), **reply.headers}.items():
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PATCH = do_PUT = do_DELETE = _serve

    def log_message(self, *_):
        pass
