"""From a path to a table of rows, with counts where the file has no text.

`folders` lists the files, `formats` tells what each is, and the file of that format reads it.
"""
