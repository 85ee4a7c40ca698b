"""What steps read of a study, as digests under the names that users are shown."""

from collections.abc import Iterable

from cellecm_core.engine.digests import digest_of
from cellecm_core.engine.parallel import map_tasks
from cellecm_core.engine.settings import Settings
from cellecm_core.study.images import RoiImage
from cellecm_core.study.model import Study

Digests = dict[str, str]


def cells(study: Study, settings: Settings) -> Digests:
    """The ROIs and their extents, and each cell's place and type."""
    return {"cells": study.tissue_digest} | regions(study)


def ecm_images(study: Study, settings: Settings) -> Digests:
    return {"ECM images": study.digest("images")} | regions(study)


def regions(study: Study) -> Digests:
    """What they leave of each ROI. One that is merely drawn changes no result."""
    return {"regions": study.kept_digest} if study.kept else {}


def subjects(study: Study, settings: Settings) -> Digests:
    return {"subjects": digest_of(study.design.subject.tolist())}


def immune_marks(study: Study, settings: Settings) -> Digests:
    return {"immune marks": digest_of(study.immune_types)}


def type_groups(study: Study, settings: Settings) -> Digests:
    return {"groups of cell types": digest_of(list(study.type_groups.items()))}


def comparison(study: Study, settings: Settings) -> Digests:
    """All that a comparison between conditions takes from the design."""
    design, choices = study.design, study.choices
    names = filter(None, [design.by, choices.pairing, choices.batch, *choices.covariates])
    given = choices.reference, choices.pairing, choices.batch, choices.covariates
    roles = digest_of(design.by, design.is_trend, choices.rank_test, *given)
    return subjects(study, settings) | sheet_columns(study, names) | {"comparison": roles}


def sheet_columns(study: Study, names: Iterable[str]) -> Digests:
    return {f"column {one.name}": one.digest() for one in map(study.design.column, names)}


def subject_columns(study: Study, names: Iterable[str]) -> Digests:
    """By subject, also of those without cells."""
    return {f"column {one.name}": one.digest() for one in map(study.design.by_subject, names)}


def cell_columns(study: Study, names: Iterable[str]) -> Digests:
    return {f"cells' {name}": study.column_digest(name) for name in names}


def channels(study: Study, names: Iterable[str]) -> Digests:
    wanted = set(names)
    return {"images": _images_digest(study.images, wanted)} | regions(study)


def masks(study: Study, settings: Settings) -> Digests:
    return {"masks": _images_digest(study.masks, None)}


def _images_digest(images: dict[str, RoiImage], wanted: set[str] | None) -> str:
    def digest(image: RoiImage) -> tuple[list[str], str]:
        own = [name for name in image.channels if wanted is None or name in wanted]
        return own, image.digest(own) if own else ""

    return digest_of(list(images), map_tasks(digest, images.values()))
