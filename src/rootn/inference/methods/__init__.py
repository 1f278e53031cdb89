"""Interval methods. Each says whether it applies, and gives sets and tests for any target."""
