"""An OpenVEX document: the status of each advisory for one wheel, for scanners."""

import json
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

from pipeline.security.status import Advisory
from pipeline.support.files import write_json
from pipeline.support.privacy import for_others
from pipeline.wheel.sbom import python_purl

VEX_ENDING = ".openvex.json"  # after the wheel's name


def write_vex(
    file: Path, version: str, sha256: str, upstream: tuple[str, str], advisories: Sequence[Advisory]
) -> None:
    """A document needs a statement. One that says something new gets the next version."""
    product = {
        "@id": python_purl(upstream[0], version),
        "hashes": {"sha-256": sha256},
        "subcomponents": [{"@id": python_purl(*upstream)}],
    }
    earlier = json.loads(file.read_bytes()) if file.exists() else {}
    now = datetime.now(UTC).isoformat(timespec="seconds")

    def statements(time: str | None) -> list[dict[str, object]]:
        return [_statement(each) | {"products": [product], "timestamp": time} for each in advisories]

    if advisories and statements(earlier.get("timestamp")) != earlier.get("statements"):
        document = {
            "@context": "https://openvex.dev/ns/v0.2.0",
            "@id": f"urn:sha256:{sha256}:openvex",
            "author": f"The publisher of {upstream[0]} {version}",
            "role": "Publisher",
            "timestamp": now,
            "version": earlier.get("version", 0) + 1,
            "tooling": "torchfork",
            "statements": statements(now),
        }
        write_json(file, document)


def _statement(advisory: Advisory) -> dict[str, object]:
    reason = for_others(advisory.reason)
    waiver = f" Released all the same: {for_others(advisory.waiver)}" if advisory.waiver else ""
    by_status: dict[str, dict[str, str | None]] = {
        "fixed": {"status_notes": reason},
        "not-affected": {"impact_statement": reason, "justification": advisory.justification},
        "affected": {"status_notes": reason, "action_statement": f"Avoid what it describes.{waiver}"},
    }
    return {
        "vulnerability": {"name": advisory.id, "aliases": list(advisory.aliases)},
        "status": advisory.status.replace("-", "_"),
        **{key: value for key, value in by_status[advisory.status].items() if value},
    }
