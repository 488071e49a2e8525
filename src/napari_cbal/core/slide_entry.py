"""What a project knows about a slide without opening it."""

from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class SlideEntry:
    """One slide of a cohort."""

    id: int
    name: str
    path: Path
    patient: str | None
    held_out: bool
    um_per_px: float
    shape_px: tuple[int, int]
    fingerprint: str
    """Digest of the file's content, which keys its cache."""
    trained_on: bool = False
    """Whether it was ever queried or its labels fitted. If so it can never be held out."""
    scene: int | None = None
    """Which scan it is, of a file that holds several."""
    pixel_revision: int | None = 0
    """Above 0 if an earlier version misread this file, so that its old cache is not used. None
    until the file of a format-1 project has been opened."""
    outline: bytes | None = field(default=None, repr=False)
    """For a TMA core, the part of the scan that it is: WKB, in level-0 pixels."""
    mask_version: int = 3
    """Which detector finds its tissue. A slide keeps the one that it was added with."""
    tissue_edits: bytes | None = field(default=None, repr=False)
    """The user's changes to its tissue mask."""

    @property
    def size_um(self) -> tuple[float, float]:
        return self.shape_px[0] * self.um_per_px, self.shape_px[1] * self.um_per_px
