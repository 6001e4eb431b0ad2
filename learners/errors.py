"""The one error that users are meant to read."""


class UserError(Exception):
    """Bad input or usage. The message is one line that names the cause and, where there is one, the fix."""
