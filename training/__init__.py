"""Training of PLL methods. The only package that imports torch."""
