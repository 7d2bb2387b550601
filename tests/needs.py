"""What a test does without something optional."""

import os

import pytest


def require(present, reason):
    """Skip for a user who lacks something optional. CI has everything, so there it is a failure."""
    if not present:
        (pytest.fail if os.environ.get("GEOFACADE_TEST_ALL") else pytest.skip)(reason)
