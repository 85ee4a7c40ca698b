"""A study's codes. Once given, a code is kept for good, also when its ROI is gone."""

from collections.abc import Iterator
from contextlib import contextmanager

import pandas as pd

from cellecm_core.engine.digests import digest_of
from cellecm_core.engine.places import home_folder
from cellecm_core.study import Study
from cellecm_core.study.codes import ROI, SUBJECT, Codes
from cellecm_core.study.names import natural_key
from cellecm_core.workspace.store import SavedStudy

CODES = "codes"


def keeper_of(saved: SavedStudy | None, study: Study) -> SavedStudy:
    """Data that were never saved as a study have their codes in the workspace, by their name."""
    if saved is None:
        saved = SavedStudy(home_folder() / CODES / digest_of(study.name))
        if not saved.exists:
            saved.create({"name": study.name, "source": "", "options": {}})
    return saved


@contextmanager
def code_book(saved: SavedStudy | None, study: Study) -> Iterator[Codes]:
    """Codes for all of the study's names. Any that the block adds, as for an old run, are kept."""
    keeper = keeper_of(saved, study)
    with keeper.locked():
        codes = Codes({ROI: {}, SUBJECT: {}} | keeper.read(CODES))
        for kind, name in study.names:
            codes.of(kind, name)
        _keep(keeper, codes)
    yield codes
    with keeper.locked():
        _keep(keeper, codes)


def key_table(keeper: SavedStudy) -> pd.DataFrame:
    rows = [
        (code, kind.lower(), name)
        for kind, own in keeper.read(CODES).items()
        for name, code in sorted(own.items(), key=lambda pair: natural_key(pair[0]))
    ]
    return pd.DataFrame(rows, columns=["code", "kind", "name"])


def _keep(keeper: SavedStudy, codes: Codes) -> None:
    stored = keeper.read(CODES)
    merged = {kind: own | stored.get(kind, {}) for kind, own in codes.given.items()}
    if merged != stored:
        keeper.replace(CODES, merged)
