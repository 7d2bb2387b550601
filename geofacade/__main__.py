"""`python -m geofacade`."""

from geofacade.cli import main

main()
