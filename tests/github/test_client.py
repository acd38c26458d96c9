import logging
import time
from email.utils import formatdate

import pytest

from pipeline.github.client import Client
from pipeline.github.failures import Refused, Unanswered
from pipeline.github.hosted import Hosted, name_in_url
from pipeline.support.errors import BadInput, MachineLacks
from tests.github.server import HANG_UP, STALL, TOKEN, Reply, Server, refusal


@pytest.fixture
def waits():
    return []


@pytest.fixture
def client(server, waits):
    server.route("GET", "/thing", lambda request: {"ok": True})
    server.route("POST", "/thing", lambda request: Reply(201, {"made": True}))
    return Client(server.url, TOKEN, sleep=waits.append)


def test_every_page_is_read(server, client):
    server.route("GET", "/list", lambda request: server.page(request, list(range(5))))
    server.route("GET", "/wrapped", lambda request: server.page(request, list(range(3)), "runs"))
    assert list(client.pages("/list", {"state": "open"})) == [0, 1, 2, 3, 4]
    assert [request.query["state"] for request in server.requests] == ["open"] * 3
    assert list(client.pages("/wrapped", key="runs")) == [0, 1, 2]


def test_address_and_token_come_from_the_environment(server, client, monkeypatch, tmp_path):
    (tmp_path / "netrc").write_text("machine 127.0.0.1 login someone password other\n")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    monkeypatch.delenv("GITHUB_TOKEN")
    monkeypatch.setenv("GH_TOKEN", TOKEN + "\n")
    monkeypatch.setenv("GITHUB_API_URL", server.url + "/")
    assert Client.from_environment().request("GET", "/thing") == {"ok": True}
    assert server.requests[0].headers["authorization"] == f"Bearer {TOKEN}"


def test_the_primary_limit_is_waited_out_by_the_servers_clock(server, client, waits):
    headers = {
        "X-RateLimit-Remaining": "0",
        "X-RateLimit-Reset": "1040",
        "Date": formatdate(1000, usegmt=True),
    }
    server.fail("GET", "/thing", refusal(403, "API rate limit exceeded", headers))
    assert client.request("GET", "/thing") == {"ok": True}
    assert waits == [41]


def test_the_secondary_limit_is_waited_out_for_a_post_too(server, client, waits):
    server.fail("POST", "/thing", refusal(429, "slow down", {"Retry-After": "7"}))
    server.fail("POST", "/thing", refusal(403, "You have exceeded a secondary rate limit."), times=2)
    assert client.request("POST", "/thing", json={}) == {"made": True}
    assert waits == [7, 120, 240]


def test_a_distant_reset_is_reported_not_awaited(server, client, waits):
    headers = {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": str(int(time.time()) + 3000)}
    server.fail("GET", "/thing", refusal(403, "API rate limit exceeded", headers))
    with pytest.raises(MachineLacks, match="in 50 min"):
        client.request("GET", "/thing")
    assert waits == []


def test_a_limit_that_never_lifts_ends_the_run(server, client):
    server.fail("GET", "/thing", refusal(429, "slow down", {"Retry-After": "1"}), times=9)
    with pytest.raises(MachineLacks, match="rate limit"):
        client.request("GET", "/thing")
    assert len(server.requests) == 4


def test_a_missing_permission_is_not_taken_for_a_limit(server, client):
    server.fail("GET", "/thing", refusal(403, "Resource not accessible", {"X-RateLimit-Remaining": "99"}))
    with pytest.raises(Refused, match="Resource not accessible"):
        client.request("GET", "/thing")
    assert len(server.requests) == 1


@pytest.mark.parametrize("fault", [HANG_UP, Reply(502, b"<html>")])
def test_a_read_is_retried_and_a_post_is_not(server, client, fault):
    server.fail("GET", "/thing", fault, times=2)
    assert client.request("GET", "/thing") == {"ok": True}
    server.fail("POST", "/thing", fault)
    with pytest.raises(Unanswered):
        client.request("POST", "/thing", json={})
    assert len(server.writes) == 1


def test_a_silent_server_times_out(server, waits):
    server.fail("GET", "/thing", STALL, times=4)
    with pytest.raises(MachineLacks, match="Timeout"):
        Client(server.url, timeout=0.05, sleep=waits.append).request("GET", "/thing")
    assert waits == [1, 2, 4]


@pytest.mark.parametrize("content", [b"", bytes(range(256)) * 4000], ids=["empty", "large"])
def test_an_upload_is_sent_whole_again_after_a_limit(server, client, tmp_path, content):
    (tmp_path / "asset").write_bytes(content)
    server.fail("POST", "/thing", refusal(429, "slow down", {"Retry-After": "1"}))
    client.request("POST", f"{server.url}/thing", params={"name": "a+b.whl"}, upload=tmp_path / "asset")
    sent = server.requests[-1]
    assert (sent.body, sent.query) == (content, {"name": "a+b.whl"})
    assert sent.headers["content-length"] == str(len(content))


def test_the_token_goes_to_no_other_server(server, client):
    other = Server()
    try:
        other.route("GET", "/there", lambda request: [])
        server.route("GET", "/list", lambda _: Reply(200, [1], {"Link": f'<{other.url}/there>; rel="next"'}))
        with pytest.raises(BadInput, match="must not get the token"):
            list(client.pages("/list"))
        server.route("GET", "/moved", lambda _: Reply(301, {}, {"Location": f"{other.url}/there"}))
        client.request("GET", "/moved")
        assert [request.headers.get("authorization") for request in other.requests] == [None]
    finally:
        other.close()


def test_the_token_is_in_no_log_and_no_error(server, client, caplog, monkeypatch):
    caplog.set_level(logging.DEBUG)
    server.fail("GET", "/thing", refusal(401, f"{TOKEN} has expired"))
    with pytest.raises(Refused) as refused:
        client.request("GET", "/thing")
    monkeypatch.setenv("GITHUB_TOKEN", f"{TOKEN}\nmore")
    with pytest.raises(BadInput) as malformed:
        Client.from_environment()
    assert "/thing" in caplog.text
    assert TOKEN not in f"{caplog.text}{refused.value}{malformed.value}{client!r}"


@pytest.mark.parametrize("url", ["http://git.invalid", "git.invalid", "https://a:b@git.invalid", "https://["])
def test_an_address_that_would_expose_the_token_is_refused(url):
    with pytest.raises(BadInput, match="https address"):
        Client(url, TOKEN)


@pytest.mark.parametrize("content", [b"<html>Sign in</html>", {"number": "one"}])
def test_a_reply_from_something_else_names_the_setting(server, client, content):
    server.fail("GET", "/pulls/1", Reply(200, content))
    with pytest.raises(BadInput, match="GITHUB_API_URL"):
        Hosted(client, "acme/torch").pull(1)


@pytest.mark.parametrize(
    ("url", "name"),
    [
        ("https://github.com/ROCm/pytorch.git", "ROCm/pytorch"),
        ("https://user:secret@github.com/ROCm/pytorch/", "ROCm/pytorch"),
        ("git@github.com:ROCm/pytorch.github.io.git", "ROCm/pytorch.github.io"),
        ("ssh://git@git.invalid:2222/ROCm/pytorch", "ROCm/pytorch"),
        ("/srv/pytorch.git", None),
        ("file:///srv/pytorch.git", None),
        ("mirrors/pytorch", None),
    ],
)
def test_the_repository_is_read_from_a_remotes_address(url, name):
    assert name_in_url(url) == name


@pytest.mark.parametrize("name", ["torch", "a/..", "a/b/c", "a/b?x=1"])
def test_a_malformed_repository_name_is_refused(client, name):
    with pytest.raises(BadInput, match="OWNER/NAME"):
        Hosted(client, name)
