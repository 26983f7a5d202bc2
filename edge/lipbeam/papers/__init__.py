"""The methods and detectors of the two papers, for study. The service never imports them."""
