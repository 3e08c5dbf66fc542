"""``python -m blr_ref`` is the ``blr-ref`` command."""

from blr_ref._cli import main

if __name__ == "__main__":
    raise SystemExit(main())
