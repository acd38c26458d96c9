from tests.github.fixtures import server

__all__ = ["server"]
