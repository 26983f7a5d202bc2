"""Signal processing on sound alone."""
