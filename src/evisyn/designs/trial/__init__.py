"""Appraising a two-arm randomised trial from its patient flow (Lehmann and Shachter's THOMAS).

The three structures are apart: the patient flow (`flow`), the cohort states that permit or refuse
a directive (`states`), and the steps that build the model (`construction`).
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
