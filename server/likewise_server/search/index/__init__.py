"""The cases in segments, each with its block tree, and the compiled kernel that searches one."""
