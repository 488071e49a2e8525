"""Class-balanced active learning on whole slides.

The public names are listed in ``__init__.pyi`` and load on first use, so that importing the
package is quick and needs no Qt.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
