"""Which ROIs share one correction for staining."""

from cellecm_core.engine.digests import digest_of
from cellecm_core.engine.settings import Settings
from cellecm_core.study.model import Study


def staining_units(study: Study) -> dict[str, str]:
    """By ROI, a key for its batch. An ROI without one is a unit of its own, with all its parts."""
    batch = study.design.column(study.choices.batch).texts if study.choices.batch else {}
    return {
        roi: f"batch {batch[roi]}" if batch.get(roi) else f"ROI {study.parents.get(roi, roi)}"
        for roi in study.rois
    }


def read_batches(study: Study, settings: Settings) -> dict[str, str]:
    return {"batches": digest_of(staining_units(study))} if study.choices.batch else {}
