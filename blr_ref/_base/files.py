"""Writing files so that an interruption never leaves half of one in place of a good one."""

import os
import shutil
import uuid
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path


def write_atomically(contents: Mapping[Path, bytes]) -> None:
    """Write every file in full under a temporary name, and only then rename them into place."""
    drafts = {path: path.with_name(f".{uuid.uuid4().hex}.tmp") for path in contents}
    try:
        for path, draft in drafts.items():
            with draft.open("xb") as file:
                with suppress(FileNotFoundError):  # A private file stays private, as a draft too.
                    shutil.copymode(path, draft)
                file.write(contents[path])
                file.flush()
                os.fsync(file.fileno())
        for path, draft in drafts.items():
            draft.replace(path)
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)


def make_writable_folder(folder: Path) -> None:
    """Create the folder if need be, and raise OSError unless a file can be made in it."""
    folder.mkdir(parents=True, exist_ok=True)
    # Not by `tempfile`, which on Windows tries name after name where it has no permission.
    (probe := folder / f".{uuid.uuid4().hex}.tmp").touch(exist_ok=False)
    probe.unlink()
