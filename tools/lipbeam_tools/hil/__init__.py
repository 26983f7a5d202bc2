"""Hardware-in-the-loop tests, and the virtual hardware that stands in when there is none."""
