"""What every layer needs: checks, types, warnings, files, noise, and the way to the twins."""
