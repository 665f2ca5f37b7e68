"""Matplotlib figures, shared by notebooks, reports and the web app."""

import lazy_loader

# Matplotlib is slow to import, so `figures.voi` and its like are loaded when first used.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
