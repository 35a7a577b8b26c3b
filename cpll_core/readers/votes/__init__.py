"""From a labelling tool's export to candidate sets."""
