"""From a file's bytes to rows of cells, with one parser for each format."""
