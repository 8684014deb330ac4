"""Readers and writers of users' files.

`reading` joins the steps. `opening` gives a file's bytes and `decoding` its text, `formats` split
it into columns, and `values` type each column. `writing` goes the other way.
"""
