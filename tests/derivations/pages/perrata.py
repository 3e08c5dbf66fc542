from tests.derivations.pages.p04_mirror_descent import mirror

__all__ = ["mirror"]
