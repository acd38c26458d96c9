from tests.github.fixtures import hub, server

__all__ = ["hub", "server"]
