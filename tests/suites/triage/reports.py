"""Small JUnit reports."""

from pathlib import Path
from xml.sax.saxutils import escape, quoteattr


def failure(message="AssertionError: 1 != 2", text="", tag="failure"):
    return f"<{tag} message={quoteattr(message)}>{escape(text)}</{tag}>"


PASS, FAIL, SKIP = "", failure(), '<skipped message="not here"/>'


def report(path, cases, suite_attributes="", case_attributes='classname="m.T"'):
    """`cases` maps names to what is inside each <testcase>, or is a list of such pairs."""
    pairs = cases.items() if isinstance(cases, dict) else cases
    body = "".join(
        f"<testcase {case_attributes} name={quoteattr(name)}>{inner}</testcase>" for name, inner in pairs
    )
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(f"<testsuites><testsuite {suite_attributes}>{body}</testsuite></testsuites>")
    return path
