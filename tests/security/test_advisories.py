import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from pipeline.cli import main
from pipeline.project.loading import Project
from pipeline.security.records import stored_records
from pipeline.security.status import Subject, judge
from tests.helpers import CHECKOUT, commit, write_files
from tests.security.records import record


def patch(file):
    return f"--- a/{file}\n+++ b/{file}\n@@ -1 +1 @@\n-broken\n+mended\n"


def check(name, word="mended", **more):
    return {"name": name, "patch": name, "shows": "So.", "command": ["grep", "-q", word, name], **more}


def store(file, **content):
    write_files(Path(), {file: json.dumps({"format": 1, **content})})


@pytest.fixture
def advisories(capsys):
    commit(Path("upstream").absolute(), dict.fromkeys("abcde", "broken\n"))
    store("fork.yaml", lines={"2.6": {"torch": "2.6.0", "source": {"git": "upstream", "ref": "HEAD"}}})

    def run(*words, code=1):
        capsys.readouterr()
        found, output = main(["advisories", "--json", *words]), json.loads(capsys.readouterr().out)
        assert found == code, output
        run.output = output
        return {each["id"]: each["status"] for each in output.get("advisories", ())}

    return run


@pytest.fixture
def service(monkeypatch):
    """Gives one record a page."""
    records = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            query = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            assert (self.path, query["package"]) == ("/v1/query", {"name": "torch", "ecosystem": "PyPI"})
            at = int(query.get("page_token", 0))
            page = {"vulns": [records[at]], "next_page_token": str(at + 1)} if records[at:] else {}
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(page).encode())

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("TORCHFORK_OSV_URL", f"http://127.0.0.1:{server.server_port}")
        yield records
        server.shutdown()


def test_a_fix_counts_only_with_a_check_that_works_for_each_of_its_patches(advisories):
    config = json.loads(Path("fork.yaml").read_text())
    store("fork.yaml", **config | {"sets": ["fixes"]})
    claims = {"a": ["cve-1", "HALF", "OFF"], "b": ["HALF", "CLAIMED"], "c": ["HOLLOW"], "d": ["OFF"]}
    entries = [{"file": f"{name}.patch", "fixes": ids} for name, ids in claims.items()]
    entries[-1]["disabled"] = "It is slow."
    write_files(Path("patches/fixes"), {f"{name}.patch": patch(name) for name in claims})
    store("patches/fixes/set.yaml", version=1, purpose="Fixes.", patches=entries)
    whole_set = check("a", patch="") | {"name": "all"}
    store("patches/fixes/checks.yaml", checks=[check("a"), check("c", word="e"), whole_set])
    records = [record("GHSA-1", aliases=["CVE-1"]), record("OLD", "introduced 0, fixed 2.6.0")]
    records += map(record, ["HALF", "CLAIMED", "HOLLOW", "OFF", "NONE"])
    Path("osv.json").write_text(json.dumps(records))
    affected = dict.fromkeys(["GHSA-1", "HALF", "CLAIMED", "HOLLOW", "OFF", "NONE"], "affected")

    assert advisories("--osv", "osv.json") == affected
    assert main(["verify"]) == 0
    assert advisories("--osv", "osv.json") == affected | {"GHSA-1": "fixed"}
    for checks in [check("a", word="mend")], []:
        store("patches/fixes/checks.yaml", checks=checks)
        assert advisories("--osv", "osv.json") == affected


def test_an_answer_needs_a_reason_and_holds_for_its_versions(advisories):
    write_files(Path("advisories"), {"A.json": json.dumps(record("A", aliases=["CVE-1"]))})
    answer = {"id": "CVE-1", "reason": "That code is not built."}
    store("advisories/answers.yaml", not_affected=[answer | {"torch": "<2.6"}], waived=[answer])
    assert advisories() == {"A": "affected"}
    store("advisories/answers.yaml", not_affected=[answer])
    assert advisories(code=0) == {"A": "not-affected"}
    assert "1 stored records, the newest of 2026-01-01" in advisories.output["records"]
    store("advisories/answers.yaml", not_affected=[answer | {"reason": "true"}])
    advisories(code=2)
    assert "needs a reason" in advisories.output["error"]["message"]


def test_the_service_shows_what_is_new_until_it_is_saved(advisories, service):
    write_files(Path("advisories"), {"CVE-1.json": json.dumps(record("CVE-1"))})
    service += [record("GHSA-1", aliases=["CVE-1"]), record("../B"), record("C", "introduced 2.7")]
    assert advisories() == {"../B": "affected", "CVE-1": "affected"}
    assert advisories("--all", "--new", "--save") == {"../B": "affected"}
    assert advisories("--all", "--new", code=0) == {}
    assert list(advisories("--offline")) == ["../B", "CVE-1"]


def test_nothing_seems_clean_for_lack_of_records(advisories):
    Path("empty").mkdir()
    advisories("--osv", "empty", code=2)
    advisories("--osv", "missing", code=2)
    advisories("--new", code=4)
    assert advisories()["CVE-2026-24747"] == "affected"  # by the records that ship


def test_every_claim_and_answer_that_ships_has_its_record():
    project, records = Project.load(CHECKOUT), stored_records(CHECKOUT, "torch")
    claimed = {name for each in project.sets.values() for entry in each.patches for name in entry.fixes}
    listed = {name for each in judge(project, Subject("torch", "2.6.0"), records) for name in each.names}
    assert claimed and claimed <= listed
