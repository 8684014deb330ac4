"""From the text of cells to typed values, the same way for every format."""
