"""The streaming engine. It does no I/O and has no clock."""
