"""The rule on a table's `Loss`: where to start, how to average, and what else to learn."""
