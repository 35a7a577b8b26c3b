"""Arrays in, sets out. Nothing here knows of a run or a data set."""
