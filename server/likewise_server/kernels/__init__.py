"""Array types, and how functions over arrays are compiled and cached."""
