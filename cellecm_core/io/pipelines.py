"""What pipelines call their files, and which of those are by-products."""

import re
from pathlib import Path

# Matched against the path within the source, in lower case and without its suffix.
_BY_PRODUCTS = {
    "inForm": r"_(binary_seg_maps|(memb|nuc|cyto|tissue)_seg_map|phenotype_map|composite_image"
    r"|image_with_\w+|path_view)$",
    "ark": r"(^|/)(deepcell_(input|visualization)|pixie)/|_(segmentation_borders|overlay)$",
    "MCMICRO": r"(^|/)(dearray/masks|probability-maps|illumination|qc/(s3seg|coreo|unmicst))/",
    "Cellpose": r"_(flows|outlines|dp|cp_output)$",
    "slide scanners": r"(^|[/_ -])(thumbnail|macro)$",
}
_BY_PRODUCT = re.compile("|".join(_BY_PRODUCTS.values()))
_PHOTOGRAPH = re.compile(r"(slide )?(label|macro|overview|thumbnail|preview)( image)?", re.I)
_IMAGE_ENDING = re.compile(r"_component_data$")
_MCMICRO_MASK = r"(cell|nuclei|cyto)(Ring)?(Mask)?"
# Earlier releases put the segmenter first: unmicst-exemplar-001_cell.csv.
_MCMICRO_TABLE = re.compile(
    rf"(?P<module>unmicst|ilastik|mesmer|cypository|cellpose)-(?P<sample>.+?)(_(?P<mask>{_MCMICRO_MASK}))?"
)


def is_by_product(name: str) -> bool:
    """Whether a TIFF is neither an image of channels nor a mask of cells."""
    return bool(_BY_PRODUCT.search(name.casefold()))


def is_photograph(title: str) -> bool:
    """Whether an image within a scanner's file shows the slide, and not the tissue's channels."""
    return bool(_PHOTOGRAPH.fullmatch(title))


def roi_of_image(stem: str) -> str:
    return _IMAGE_ENDING.sub("", stem)


def roi_of_table(path: Path, stem: str) -> str:
    old = _old_mcmicro_table(path, stem)
    return old["sample"] if old else stem.partition("--")[0]


def table_variant(path: Path, stem: str) -> str:
    """What tells apart the tables that a pipeline writes of the same cells."""
    if old := _old_mcmicro_table(path, stem):
        return f"{old['module']}_{old['mask']}"
    sample, _, variant = stem.casefold().partition("--")
    if sample.startswith("cell_table") or re.search(r"(merge|rejected)_cell_seg_data$", sample):
        return sample
    # Cellpose names its mask after the sample, and MCMICRO the table after the mask.
    return re.sub(rf"(?<=_){re.escape(sample)}(?=$|[._])", "*", variant)


def mcmicro_mask(folders: list[str], stem: str) -> tuple[str, str] | None:
    """The set and the ROI of `segmentation/<module>-<sample>/<mask>.tif`."""
    module, _, sample = folders[-1].partition("-")
    if re.fullmatch(_MCMICRO_MASK, stem):
        return f"{module}-*/{stem}", sample or module
    if sample and folders[-2:-1] == ["segmentation"] and stem.startswith(sample):
        return f"{module}-*/*{stem.removeprefix(sample)}", sample
    return None


def _old_mcmicro_table(path: Path, stem: str) -> re.Match[str] | None:
    return _MCMICRO_TABLE.fullmatch(stem) if path.parent.name == "quantification" else None
