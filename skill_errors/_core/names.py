"""Knowing other libraries' classes without importing them."""


def class_names(value: object) -> list[str]:
    """List the class of `value` and its bases, nearest first, each as "package.Class"."""
    return [f"{cls.__module__.partition('.')[0]}.{cls.__name__}" for cls in type(value).__mro__]


def is_a(value: object, *names: str) -> bool:
    """Do as `isinstance` does, for classes named "package.Class"."""
    return not set(names).isdisjoint(class_names(value))
