"""The one global search and the one profile, for any criterion on a chart."""
