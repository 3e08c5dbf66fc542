"""A posterior on disk: the format, the earlier formats, and what a file must not give away."""
