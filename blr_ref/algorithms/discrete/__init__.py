"""The rule where q draws signs or masks: binary networks, and dropout."""
