"""Reading a user's pictures and features, to train on."""
