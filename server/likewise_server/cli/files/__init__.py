"""The files that commands read and write: cases, feedback and models."""
