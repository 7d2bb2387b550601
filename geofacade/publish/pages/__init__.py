"""The templates, scripts and styles of the map and the report."""

from pathlib import Path

from geofacade.errors import InputError
from geofacade.files import begins_with, check_replaceable

PAGES = Path(__file__).parent
GENERATOR = '<meta name="generator" content="geofacade">'


def check_page(path: Path) -> None:
    """Refuse a name that is not a page's, or that anything has but an earlier page."""
    if path.suffix.lower() not in (".html", ".htm"):
        hint = " For a PDF, print that page from a browser." * (path.suffix.lower() == ".pdf")
        raise InputError(f"{path} is not the name of a web page. Give one that ends in .html.{hint}")
    check_replaceable(path, "a page", begins_with(GENERATOR.encode()))
