"""Replacing subject and ROI names in free text: captions, notes and the study's name."""

import re
from collections.abc import Callable

from cellecm_core.plotting.style import Style
from cellecm_core.study import Study

WITHHELD = "[withheld]"


def name_coder(study: Study) -> Callable[[str], str]:
    """A name that is a plain number may as well be a count, so it is withheld instead of coded."""
    style, unused = Style(study, coded=True), study.unused_samples
    codes = dict.fromkeys([*unused.index, *unused.get("subject", ())], WITHHELD)
    codes |= {subject: style.subject(subject) for subject in study.design.subject.unique()}
    codes |= {roi: style.roi(roi) for roi in study.rois}
    codes = {name.lower(): WITHHELD if name.isdigit() else code for name, code in codes.items()}
    names = "|".join(map(re.escape, sorted(codes, key=len, reverse=True)))
    # Underscores count as boundaries, so that names are found inside file names too.
    pattern = re.compile(
        rf"(?<![^\W_])(?<!ECM-)(?<!\d[.,])(?:{names})(?![^\W_]|[.,]\d)", re.IGNORECASE
    )
    return lambda text: pattern.sub(lambda match: codes.get(match[0].lower(), WITHHELD), text)
