"""Readers and writers of users' files.

`reading` joins the steps. `opening` gives a file's bytes, and `decoding` its text. `delimited` and
`workbooks` give a `grid` of cells; `json_files`, `yaml_files` and `parquet` give `records`.
`columns` types each column from all of its values, with `cells`, `numbers` and `dates`; `kernels`
speeds up large files. `writing` goes the other way. `mycbr` and `taxonomy` read other tools' files.
"""
