"""From a file's bytes to a `Table` of cells. There is one parser for each format."""
