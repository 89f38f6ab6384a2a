"""A clear error for a framework that is not installed."""

from importlib.util import find_spec


def require(package: str, extra: str) -> None:
    """Raise an ImportError that names the extra, unless `package` can be imported."""
    if find_spec(package) is None:
        raise ImportError(
            f"skill_errors.{extra} needs {package}: install skill-errors[{extra}]", name=package
        )
