"""The error that a person can put right."""


class UserError(Exception):
    """An expected failure. Its text is one line that gives the cause and the remedy."""
