import numpy as np
import pandas as pd

from cellecm_core.study import Study

POSITIVE = {
    "B cell": ("CD45", "CD20"),
    "T cell": ("CD45", "CD3"),
    "Macrophage": ("CD45", "CD68"),
    "Epithelial": ("PanCK",),
    "Endothelial": ("CD31",),
}
MARKERS = ("CD45", "CD20", "CD3", "CD68", "PanCK", "CD31", "Ki67")


def stained_cells(seed, *, per_roi=400, rois=8, by_marker=False, edit=lambda cells: cells):
    """Odd ROIs are the dim run, with an offset. The first has no B cells. `truth` is the type."""
    rng = np.random.default_rng(seed)
    roi = np.repeat(np.arange(rois), per_roi)
    kind = rng.choice(len(POSITIVE), len(roi), p=[0.1, 0.2, 0.15, 0.45, 0.1])
    kind[(roi == 0) & (kind == 0)] = 3
    cells = pd.DataFrame({"roi": pd.Categorical.from_codes(roi, [f"r{n}" for n in range(rois)])})
    cells[["x_um", "y_um"]] = rng.uniform(0, 300, (len(roi), 2))
    cells["truth"] = pd.Categorical.from_codes(kind, list(POSITIVE))
    cells["cycling"] = pd.Categorical(np.where(rng.random(len(roi)) < 0.2, "yes", "no"))
    for number, marker in enumerate(MARKERS):
        is_on = np.array([marker in own for own in POSITIVE.values()])[kind]
        is_on = cells["cycling"] == "yes" if marker == "Ki67" else is_on
        level = np.where(is_on, 20, 1) * rng.lognormal(0, 0.3, len(roi))
        dimming = (0.2, 0.45)[number % 2] if by_marker else 0.3
        cells[marker] = np.where(roi % 2, level * dimming + 5, level)
    samples = pd.DataFrame({"roi": cells["roi"].cat.categories})
    samples["run"] = ["first", "second"] * (rois // 2)
    samples["condition"] = np.repeat(["control", "treated"], rois // 2)
    return Study.assemble("cells", edit(cells), samples)
