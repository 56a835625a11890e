"""The one error that users are meant to read."""


class UserError(Exception):
    """Something the user can put right. The message is one line: the cause, then the cure."""
