"""Fit the arrays that the runtime loads."""
