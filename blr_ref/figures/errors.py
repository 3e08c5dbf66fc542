"""What the command reports without a traceback."""

from pathlib import Path

from blr_ref._base.files import make_writable_folder


class FigureError(ValueError):
    """A figure cannot be made, for a reason that the user can put right."""


def prepare_folder(folder: Path, option: str) -> None:
    """Create the folder that an option of the command chose, or say why it cannot be written to."""
    try:
        make_writable_folder(folder)
    except OSError as error:
        raise FigureError(
            f"cannot write to the folder {folder} ({error.strerror}). Choose another with {option}."
        ) from None
