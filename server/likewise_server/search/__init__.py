"""The index, which does not depend on the model, and the compiled kernels that search it."""
