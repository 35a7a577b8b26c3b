"""One module per page. Pages lay things out; they compute nothing."""
