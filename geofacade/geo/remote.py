"""Cloud-optimised GeoTIFFs on a web server."""

import re
import urllib.request
from dataclasses import dataclass, field
from http.client import HTTPException
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

from geofacade.errors import InputError

_WAIT_S = 30


@dataclass(frozen=True)
class Url:
    """An address, whose query may be a secret."""

    text: str = field(repr=False)

    @classmethod
    def of(cls, name: object) -> Url | None:
        """Return the address that a name is, if it is one. A path keeps only one of the two slashes.

        >>> Url.of("https://maps.example/a%20b.tif?key=1").label.name, Url.of("village.tif")
        ('a b.tif', None)
        """
        found = re.fullmatch(r"(https?):/+(\S.*)", str(name).strip(), re.IGNORECASE)
        if found and "@" in found[2].partition("/")[0]:
            raise InputError("A URL with a name and password cannot be used. Give a signed link instead.")
        if not found:
            return None
        try:
            urlsplit(text := f"{found[1].lower()}://{quote(found[2], safe='%/:=&?~+!$,;@*()[]')}")
        except ValueError:
            raise InputError(f"{found[2].partition('/')[0][:60]!r} is not the name of a server.") from None
        return cls(text)

    @property
    def label(self) -> Path:
        """The server and the file, for messages and records."""
        parts = urlsplit(self.text)
        return Path(parts.netloc + unquote(parts.path))

    @property
    def for_gdal(self) -> str:
        """The name under which GDAL reads it in parts, without searching the server for sidecars."""
        return f"/vsicurl?empty_dir=yes&max_retry=3&retry_delay=1&url={quote(self.text, safe='')}"

    def stamp(self) -> str:
        """Return what changes when the file does. It asks for one byte, since a signed link may refuse HEAD."""
        request = urllib.request.Request(self.text, headers={"Range": "bytes=0-0"})
        try:
            with urllib.request.urlopen(request, timeout=_WAIT_S) as reply:
                status, headers = reply.status, reply.headers
        except (OSError, HTTPException, ValueError) as error:
            cause = getattr(error, "reason", None) or type(error).__name__
            raise InputError(f"{self.label} cannot be fetched ({cause}). Check the address and the network.") from None
        if status != 206:
            raise InputError(f"The server of {self.label} does not send parts of files. Download the file first.")
        return " ".join(headers.get(name, "") for name in ("Content-Range", "ETag", "Last-Modified"))
