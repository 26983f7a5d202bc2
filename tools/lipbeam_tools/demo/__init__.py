"""The demo: a scene, the extraction, and the measured gain."""
