"""The dashboard with no server: the static site, and the single offline file."""
