"""Training of the five PLL methods. The only package that imports torch."""
