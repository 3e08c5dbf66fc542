"""The rule: expectations under q, the natural gradient by two routes, the step and the loop."""
