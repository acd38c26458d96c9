"""One GitHub repository on the loopback server. Its branches are those of a real bare git repository."""

import itertools
from dataclasses import dataclass, field

from tests.github.server import Reply, refusal
from tests.helpers import git

NAME = "acme/torch"
WORKFLOW_USER = "github-actions[bot]"
_REPO = "/repos/{owner}/{repo}"


@dataclass
class PullRequest:
    number: int
    head: str
    base: str = "main"
    title: str = "A change"
    body: str | None = None
    author: str = "contributor"
    state: str = "open"
    draft: bool = False
    mergeable: bool | None = True
    head_repository: str | None = NAME
    merge_commit: str | None = None
    frozen: tuple | None = None  # base and head commits, once it is closed
    labels: list = field(default_factory=list)
    events: list = field(default_factory=list)
    reviews: list = field(default_factory=list)
    comments: list = field(default_factory=list)


def user(login):
    return {"login": login, "type": "Bot" if login.endswith("[bot]") else "User"}


class Hub:
    def __init__(self, server, origin):
        self.server = server
        self.origin = origin
        self.pulls = {}
        self.issues = []
        self.login = WORKFLOW_USER  # whose token the client has
        self.permissions = {"maintainer": "write", "owner": "admin", "triager": "read"}
        self.teams = {}
        self.protected = set()
        self.check_runs = {}  # commit: [(name, status, conclusion)]
        self.statuses = {}  # commit: {context: state}
        self._ids = itertools.count(1000)
        for method, template, handler in self._routes():
            server.route(method, template, self._in_this_repository(handler))

    def add_pull(self, number, head, **facts):
        self.pulls[number] = PullRequest(number, head, **facts)
        return self.pulls[number]

    def close(self, pull, merge_commit=None, by_commit=None):
        pull.frozen = pull.frozen or self.ends(pull)
        pull.state, pull.merge_commit = "closed", merge_commit
        pull.events.append({"event": "closed", "actor": user("maintainer"), "commit_id": by_commit})

    def label(self, pull, name, by="maintainer"):
        pull.labels.append(name)
        label = {"name": name, "color": "ffffff"}
        pull.events.append({"event": "labeled", "actor": user(by), "commit_id": None, "label": label})

    def review(self, pull, login, state="APPROVED"):
        pull.reviews.append({"user": user(login), "state": state, "commit_id": self.ends(pull)[1]})

    def comment(self, pull, login, body):
        pull.comments.append({"id": next(self._ids), "user": user(login), "body": body})
        return pull.comments[-1]

    def branches(self):
        listing = git(self.origin, "for-each-ref", "--format=%(refname:strip=2) %(objectname)", "refs/heads")
        return dict(line.split(" ") for line in listing.splitlines())

    def ends(self, pull):
        branches = {} if pull.frozen else self.branches()
        return pull.frozen or (branches[pull.base], branches[pull.head])

    def _in_this_repository(self, handler):
        def handle(request, owner="acme", repo="torch", **fields):
            number = fields.pop("pull_number", None) or fields.pop("issue_number", None)
            numbered = self.pulls | {issue["number"]: issue for issue in self.issues}
            if f"{owner}/{repo}" != NAME or (number and int(number) not in numbered):
                return refusal(404, "Not Found")
            return handler(request, *([numbered[int(number)]] if number else []), **fields)

        return handle

    def _routes(self):
        pull, issue, page = _REPO + "/pulls/{pull_number}", _REPO + "/issues/{issue_number}", self.server.page
        return [
            ("GET", "/user", self._user),
            ("GET", "/orgs/{org}/teams/{team_slug}/memberships/{username}", self._membership),
            ("GET", _REPO + "/collaborators/{username}/permission", self._permission),
            ("GET", _REPO + "/branches/{branch}", lambda _, branch: {"protected": branch in self.protected}),
            ("GET", _REPO + "/commits/{ref}/check-runs", self._check_runs),
            ("GET", _REPO + "/commits/{ref}/status", self._status),
            ("GET", _REPO + "/issues", self._issues),
            ("POST", _REPO + "/issues", self._open_issue),
            ("PATCH", issue, self._edit_issue),
            ("GET", _REPO + "/pulls", self._list_pulls),
            ("POST", _REPO + "/pulls", self._open_pull),
            ("GET", pull, lambda _, pull: self._whole(pull)),
            ("PATCH", pull, self._edit_pull),
            ("PUT", pull + "/merge", self._merge),
            ("GET", pull + "/commits", lambda request, pull: page(request, self._commits(pull))),
            ("GET", pull + "/files", lambda request, pull: page(request, self._files(pull))),
            ("GET", pull + "/reviews", lambda request, pull: page(request, pull.reviews)),
            ("GET", issue + "/events", lambda request, pull: page(request, pull.events)),
            ("GET", issue + "/comments", lambda request, pull: page(request, pull.comments)),
            ("POST", issue + "/comments", self._add_comment),
            ("POST", issue + "/labels", self._add_labels),
            ("PATCH", _REPO + "/issues/comments/{comment_id}", self._edit_comment),
        ]

    def _user(self, _):
        denied = refusal(403, "Resource not accessible by integration")
        return denied if self.login == WORKFLOW_USER else user(self.login)

    def _membership(self, _, org, team_slug, username):
        member = username in self.teams.get(f"{org}/{team_slug}", ())
        return {"state": "active"} if member else refusal(404, "Not Found")

    def _permission(self, _, username):
        return {"permission": self.permissions.get(username, "none")}

    def _check_runs(self, request, ref):
        runs = [
            {"id": number, "name": name, "status": status, "conclusion": conclusion}
            for number, (name, status, conclusion) in enumerate(self.check_runs.get(ref, []))
        ]
        return self.server.page(request, runs[::-1], "check_runs")

    def _status(self, request, ref):
        statuses = [{"context": name, "state": state} for name, state in self.statuses.get(ref, {}).items()]
        return self.server.page(request, statuses, "statuses")

    def _open_issue(self, request):
        self.issues.append(
            {"number": next(self._ids), "user": user(self.login), "state": "open", **request.json}
        )
        return Reply(201, self.issues[-1])

    def _edit_issue(self, request, issue):
        issue.update(request.json)
        return issue

    def _issues(self, request):
        if "labels" not in request.query:
            return self.server.page(request, self.issues)
        wanted = [pull for pull in self.pulls.values() if request.query["labels"] in pull.labels]
        return self.server.page(request, [{"number": pull.number} for pull in wanted])

    def _open_between(self, head, base):
        return [
            pull for pull in self.pulls.values() if (pull.state, pull.head, pull.base) == ("open", head, base)
        ]

    def _list_pulls(self, request):
        owner, _, head = request.query["head"].partition(":")
        ours = (pull for pull in self.pulls.values() if (pull.head_repository or "").startswith(f"{owner}/"))
        found = [pull for pull in ours if (pull.state, pull.head) == ("open", head)]
        return self.server.page(request, [self._summary(pull) for pull in found])

    def _open_pull(self, request):
        wanted = request.json
        if not {wanted["head"], wanted["base"]} <= set(self.branches()) or len(wanted["body"]) > 65_536:
            return refusal(422, "Validation Failed")
        if self._open_between(wanted["head"], wanted["base"]):
            return refusal(422, "A pull request already exists")
        return Reply(
            201, self._whole(self.add_pull(max(self.pulls, default=0) + 1, author=self.login, **wanted))
        )

    def _edit_pull(self, request, pull):
        vars(pull).update(request.json)
        return self._whole(pull)

    def _merge(self, request, pull):
        base, head = self.ends(pull)
        if pull.state != "open":
            return refusal(405, "Pull Request is not mergeable")
        if request.json.get("sha", head) != head:
            return refusal(409, "Head branch was modified. Review and try the merge again.")
        tree = git(self.origin, "merge-tree", "--write-tree", base, head)
        squashed = git(self.origin, "commit-tree", tree, "-p", base, "-m", f"{pull.title} (#{pull.number})")
        self.close(pull, squashed)
        git(self.origin, "update-ref", f"refs/heads/{pull.base}", squashed)
        return {"sha": squashed, "merged": True}

    def _add_comment(self, request, pull):
        return Reply(201, self.comment(pull, self.login, request.json["body"]))

    def _edit_comment(self, request, comment_id):
        [comment] = [
            each for pull in self.pulls.values() for each in pull.comments if each["id"] == int(comment_id)
        ]
        comment["body"] = request.json["body"]
        return comment

    def _add_labels(self, request, pull):
        for name in request.json["labels"]:
            self.label(pull, name, self.login)
        return [{"name": name} for name in pull.labels]

    def _commits(self, pull):
        listing = git(self.origin, "log", "-z", "--reverse", "--format=%H %aI %B", "..".join(self.ends(pull)))
        return [
            {"sha": commit, "commit": {"message": message.strip(), "author": {"date": date}}}
            for commit, date, message in (entry.split(" ", 2) for entry in listing.split("\0")[:-1])
        ]

    def _files(self, pull):
        words = iter(
            git(self.origin, "diff", "-z", "-M", "--name-status", "...".join(self.ends(pull))).split("\0")[
                :-1
            ]
        )
        return [
            {**({"previous_filename": next(words)} if status[0] == "R" else {}), "filename": next(words)}
            for status in words
        ]

    def _summary(self, pull):
        def end(branch, commit, name):
            return {
                "ref": branch,
                "sha": commit,
                "repo": name and {"full_name": name, "default_branch": "main"},
            }

        base, head = self.ends(pull)
        return {
            "number": pull.number,
            "html_url": f"https://github.invalid/{NAME}/pull/{pull.number}",
            **{name: getattr(pull, name) for name in ("state", "title", "body", "draft")},
            "user": user(pull.author),
            "head": end(pull.head, head, pull.head_repository),
            "base": end(pull.base, base, NAME),
            "labels": [{"name": name} for name in pull.labels],
        }

    def _whole(self, pull):
        return self._summary(pull) | {
            "merged": pull.merge_commit is not None,
            "merge_commit_sha": pull.merge_commit or "f" * 40,  # a trial merge, which is on no branch
            "mergeable": pull.mergeable,
            "commits": len(self._commits(pull)),
            "changed_files": len(self._files(pull)),
        }
