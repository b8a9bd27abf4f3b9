"""The errors that a caller may want to tell apart. Each is a ValueError."""


class RegistryError(ValueError):
    """A detector name is unknown, claimed twice, or names a class that does not load."""


class SeriesTooShortError(ValueError):
    """A series has fewer steps than the detector needs with its parameters."""


class StateError(ValueError):
    """A detector's exported state is damaged, or cannot be read by the installed detector."""


class NewerStateError(StateError):
    """A state was exported by a later version of the detector's package than is installed."""
