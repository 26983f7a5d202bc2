"""Methods that hear the whole recording first: those of the two papers, and our own."""
