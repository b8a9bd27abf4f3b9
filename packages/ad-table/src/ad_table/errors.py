"""The one error that a user can mend."""


class InputError(ValueError):
    """A mistake in a file or an option. The message is one line: the cause, then the fix."""
