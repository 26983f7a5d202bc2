"""Rooms, voices and scenes, made up."""
