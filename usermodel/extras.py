"""Importing a library that only an extra installs."""

from importlib import import_module
from typing import Any

from usermodel.errors import UserModelError


class MissingExtraError(UserModelError, ImportError):
    """A feature needs a library that is not installed."""


def need(module: str, extra: str) -> Any:
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"This needs {error.name}. Install the extra `{extra}`: in the project's folder, run "
            f'pip install ".[{extra}]".'
        ) from None
