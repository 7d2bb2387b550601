"""The errors and warnings that geofacade raises on purpose."""


class GeofacadeError(Exception):
    """A failure whose message names the cause and the remedy."""


class InputError(GeofacadeError):
    """A file or an option cannot be used. Commands exit with status 2."""


class OutputError(GeofacadeError):
    """A result could not be saved, and the output is as it was. Commands exit with status 1."""


class GeofacadeWarning(UserWarning):
    """The work went on, but there is something to know about its result."""
