import numpy as np
import pandas as pd
from PIL import Image

import napari_cbal as cbal
from tests.benchmarks.idc_cohort import write_cohort


def test_patches_land_in_their_cells(tmp_path):
    for name, shade in [("1/77_idx5_x101_y51_class1.png", 60), ("0/77_idx5_x1_y1_class0.png", 160)]:
        (tmp_path / "77" / name).parent.mkdir(parents=True)
        Image.new("RGB", (50, 50), (shade,) * 3).save(tmp_path / "77" / name)
    write_cohort(tmp_path, tmp_path / "out")

    truth = pd.read_csv(tmp_path / "out" / "truth.csv")
    assert truth.values.tolist() == [["p77", 0, 0, "benign"], ["p77", 1, 2, "tumour"]]
    slide = cbal.open_slide(tmp_path / "out" / "slides" / "p77.tif")
    assert slide.um_per_px == 4
    centres = np.asarray(slide.levels[0])[25::50, 25::50, 0]
    np.testing.assert_allclose(centres, [[160, 242, 242], [242, 242, 60]], atol=2)
