"""The parts of the learner `solutions`. `fitting` joins them into one model."""
