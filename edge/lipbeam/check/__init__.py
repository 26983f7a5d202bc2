"""`lipbeam check`: record and look, then say what is wrong."""
