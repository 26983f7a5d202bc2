"""Blind source separation, and the filter that applies it with little delay."""
