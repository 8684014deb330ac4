"""Readers and writers of users' files.

A table is read in three steps: `decoding` turns bytes into lines, `delimited` or `json_lines`
splits them into cells, and `columns` types each column from all of its cells. `reading` joins the
steps; `writing` goes the other way.
"""
