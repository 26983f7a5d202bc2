"""Visual voice activity detection: GMM and HMM scoring, and the detectors built on them."""
