"""Colours that a colour-blind user can tell apart, and that stand out on pink and purple."""

from napari.utils import Colormap

EXCLUDED = "#555555"
OUTLINE = "#00FF66"
OUTLINE_CASING = "#000000"
BORDER = "#FFE600"
HEAT_OPACITY = 0.55

# Clear where the target is unlikely, so that only suspicious tissue is covered.
HEAT = Colormap(
    ["#31688E00", "#26828E1A", "#1F9E89A6", "#7AD151E6", "#FDE725FF"],
    name="cbal confidence",
    nan_color="transparent",
)
CYAN = Colormap(["#00000000", "#00E5FFFF"], name="cbal cyan", nan_color="transparent")
FEATURE = Colormap(
    ["#00224E", "#575D6D", "#A59C74", "#FEE838"], name="cbal feature", nan_color="transparent"
)
