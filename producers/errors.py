"""What keeps a record from being read, without being its fault."""


class Postponed(Exception):  # noqa: N818
    """A service that reading needs is away. The same record can be tried again."""
