"""Visual voice activity detection: GMM and HMM scoring, and the detector built on them."""
