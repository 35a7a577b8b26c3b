"""From files of people's votes to candidates.

`files` and its `adapters` give a table, and `columns` says which column is which. `listing` makes
one list of votes from those, `counting` decides which count, and `joining` gives them to the rows.
"""
