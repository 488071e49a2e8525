"""A project's classes. Labels hold a class's position, so positions never change."""

from collections.abc import Sequence

from napari_cbal.records.errors import SettingsError

MAX_CLASSES = 64


def checked_classes(classes: Sequence[str]) -> tuple[str, ...]:
    if isinstance(classes, str) or not all(isinstance(name, str) for name in classes):
        raise SettingsError(f"classes must be a list of names, not {classes!r}.")
    names = tuple(name.strip() for name in classes)
    if not 2 <= len(names) <= MAX_CLASSES or not all(names):
        raise SettingsError(
            f"classes={list(classes)} needs 2 to {MAX_CLASSES} names, the rare class first."
        )
    # Imported files are matched whatever their letter case.
    if len({name.casefold() for name in names}) < len(names):
        raise SettingsError(f"classes={list(classes)} has a name twice. Make them differ.")
    return names
