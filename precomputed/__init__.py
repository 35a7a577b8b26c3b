"""Data only: the shipped runs, Fashion-MNIST test pictures and published set sizes."""
