"""The search for every minimum of the ratio."""
