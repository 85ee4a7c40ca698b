"""The plain folder layout."""

from pathlib import Path

import pandas as pd

from cellecm_core.errors import InputError
from cellecm_core.io.images import TiffPerChannel, TiffStack, plane_shape
from cellecm_core.io.options import ImportOptions
from cellecm_core.simulate.writer import SYNTHETIC_MARK
from cellecm_core.study import RoiImage, Study


def read_plain(path: Path, options: ImportOptions) -> Study:
    folder = path if path.is_dir() else path.parent
    table = next(folder.glob("cells.*"), None) if path.is_dir() else path
    if table is None or not table.exists():
        raise InputError(f"{path} has no cells.csv or cells.parquet.")
    if table.suffix == ".parquet":
        cells = pd.read_parquet(table)
    else:
        cells = pd.read_csv(table, dtype={"roi": str, "cell_type": str}, keep_default_na=False)
    cells = cells.rename(columns={"label": "cell_id"})
    samples = _sheet(folder / "samples.csv", pd.DataFrame({"roi": cells["roi"].unique()}))
    for column in ("patient", "mouse"):
        if column in samples:
            samples["subject"] = samples[column]
    if options.pixel_size_um:
        samples["pixel_size_um"] = options.pixel_size_um
    if "x_um" not in cells:
        if "pixel_size_um" not in samples:
            raise InputError("Positions are in pixels of unknown size. Give --pixel-size.")
        size = cells["roi"].map(samples.set_index("roi")["pixel_size_um"].astype(float))
        cells = cells.assign(x_um=cells.pop("x") * size, y_um=cells.pop("y") * size)
    panel = _sheet(folder / "panel.csv", pd.DataFrame({"name": [], "ecm": []}))
    images: dict[str, RoiImage] = {}
    for entry in sorted(folder.glob("images/*")):
        if entry.is_dir():
            paths = tuple(sorted(entry.glob("*.tif*")))
            names = tuple(file.stem for file in paths)
            images[entry.name] = TiffPerChannel(names, plane_shape(paths[0]), paths)
        else:
            images[entry.stem] = TiffStack(tuple(panel["name"]), plane_shape(entry), entry)
    flagged = tuple(panel["name"][panel["ecm"] == "1"])
    return Study.assemble(
        folder.name,
        cells,
        samples,
        images=images,
        ecm_markers=flagged if options.ecm is None else options.ecm,
        synthetic=(folder / SYNTHETIC_MARK).exists(),
    )


def _sheet(path: Path, otherwise: pd.DataFrame) -> pd.DataFrame:
    return pd.read_csv(path, dtype=str, keep_default_na=False) if path.exists() else otherwise
