"""The errors and warnings that geofacade raises on purpose."""


class GeofacadeError(Exception):
    """A failure whose message names the cause and the remedy."""


class InputError(GeofacadeError):
    """A file or an option cannot be used. Commands exit with status 2."""


class OutputError(GeofacadeError):
    """A result could not be saved, and the output is as it was. Commands exit with status 1."""


class GeofacadeWarning(UserWarning):
    """The work went on, but there is something to know about its result."""


def explained(error: Exception) -> str:
    """Return any failure as a sentence for the user."""
    if isinstance(error, GeofacadeError | OSError):
        return str(error)
    return f"{type(error).__name__}: {error}. Run again with GEOFACADE_DEBUG=1, and report what it prints."
