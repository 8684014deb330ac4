"""One reader for each file format. A reader gives either a grid of text cells or a run of
records.
"""
