"""Writing results as a JUnit report, for `triage` and for CI services."""

import re
from collections.abc import Collection
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from pipeline.suites.results import TestResult
from pipeline.support.privacy import for_others

# A known failure is still a failure to `triage`, which has the base's report to compare with.
_ELEMENTS = {"failed": "failure", "known": "failure", "flaky": "flakyFailure", "skipped": "skipped"}
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def as_junit(suite: str, finished: str, results: Collection[TestResult]) -> bytes:
    kinds = [_ELEMENTS.get(result.state) for result in results]
    counts = {"tests": len(kinds), "failures": kinds.count("failure"), "skipped": kinds.count("skipped")}
    root = Element("testsuite", {name: str(n) for name, n in counts.items()}, name=suite, timestamp=finished)
    for result, kind in zip(results, kinds, strict=True):
        classname, _, name = _escaped(result.test).partition("::")
        # With `group`, the same test in another suite or on another GPU is not taken for a retry.
        case = SubElement(
            root, "testcase", classname=classname, name=name, group=suite, time=str(result.seconds)
        )
        for label, message, detail in result.failures if kind else ():
            labels = {"subtest": _text(label)} if label else {}
            SubElement(case, str(kind), labels, message=_text(message)).text = _text(detail)
    indent(root)
    report: bytes = tostring(root, encoding="utf-8", xml_declaration=True)
    return report


def _text(text: str) -> str:
    return _escaped(for_others(text))


def _escaped(text: str) -> str:
    return _NOT_IN_XML.sub(lambda found: f"#x{ord(found[0]):02X}", text)
