"""Training of PLL methods. The only package that imports torch."""

import cpll_core  # noqa: F401  (keeps the module paths of earlier releases importable)
