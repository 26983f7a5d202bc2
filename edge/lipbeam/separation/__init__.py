"""Blind source separation, and the choice of the output that belongs to the face."""
