"""GitHub's REST API: the transport, the replies we read, and the operations on one repository."""
