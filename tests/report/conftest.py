import shutil

import pandas as pd
import pytest

AWKWARD = {
    "B cell": "CD4*CD8*",
    "T cell": "<b>x</b>",
    "Monocyte": "=1+1",
    "AT1": "a/b",
    "AT2": "</script>![](http://127.0.0.1:9/x)",
}


@pytest.fixture(scope="session")
def awkward_folder(small_lung_folder, tmp_path_factory):
    """The small cohort with labels that look like markup, and names that are easy to search for."""
    folder = shutil.copytree(small_lung_folder, tmp_path_factory.mktemp("awkward") / "cohort")
    cells, samples = (pd.read_csv(folder / f"{name}.csv") for name in ("cells", "samples"))
    cells["cell_type"] = cells["cell_type"].replace(AWKWARD)
    samples["subject"] = "Secret_mouse_" + samples["subject"]
    samples["condition"] = samples["condition"].replace({"allergic": "<i>ill</i>"})
    for name, table in (("cells", cells), ("samples", samples)):
        table.assign(roi="Secret_roi_" + table["roi"]).to_csv(folder / f"{name}.csv", index=False)
    for image in list((folder / "images").iterdir()):
        image.rename(image.with_name(f"Secret_roi_{image.name}"))
    return folder
