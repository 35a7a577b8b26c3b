"""Pictures and vectors to train on."""
