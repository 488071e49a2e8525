"""The tabs that follow Review. The next-step line leads to those titled Audit and Report."""

from napari_cbal.gui.bench import Tab

TABS: list[Tab] = []
