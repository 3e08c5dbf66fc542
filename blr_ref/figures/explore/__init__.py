"""The playground behind ``blr-ref explore``.

`landscapes` holds the losses, `choices` turns a choice into a path of q, `window` shows it, and
`tour` records the window as an animation.
"""
