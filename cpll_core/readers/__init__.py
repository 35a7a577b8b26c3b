"""A user's file in, arrays out.

A file flows one way. `tables` turns its bytes into cells. `labels`, `candidates` and `ids` give
the cells their meaning. `outputs`, `votes` and `examples` build the arrays.
"""
