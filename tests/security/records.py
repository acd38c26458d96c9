def record(name, events="introduced 0", kind="ECOSYSTEM", package=None, versions=(), **more):
    ranges = [{"type": kind, "events": [dict([each.split()]) for each in events.split(", ")]}]
    affected = {"package": package or {"ecosystem": "PyPI", "name": "torch"}, "ranges": ranges}
    affected["versions"] = list(versions)
    return {
        "id": name,
        "modified": "2026-01-01T00:00:00Z",
        "summary": "Made up.",
        "affected": [affected],
        **more,
    }
