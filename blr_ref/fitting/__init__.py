"""From a table of data, or a log density, to a posterior, in one call.

`solve/` runs the rule on a table's `Loss`, and `density/` on any log density. `sites/` adds and
takes away rows, and `diagnostics/` says when to distrust a fit.
"""
