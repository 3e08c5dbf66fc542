"""The figures of the report by Braun, François and Pilchen."""
