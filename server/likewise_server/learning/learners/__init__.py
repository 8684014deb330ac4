"""One file for each learner. The package `learning` imports every file here, so no list is kept."""
