"""What some tests need beyond Python. Users without it get a skip; CI gets a failure."""

import os
import shutil
from pathlib import Path

import pytest

SHARED = Path(__file__).parents[2] / "shared"


def lacking(reason):
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


def program(name):
    return shutil.which(name) or lacking(f"needs {name} on the PATH")


def shared(name):
    path = SHARED / name
    return path if path.exists() else lacking(f"needs the real footage in ../shared/{name}")
