"""Which column names the patient or animal, and whether its ids mean what they seem to."""

import re

import pandas as pd

from cellecm_core.engine.errors import InputError, counted, listing
from cellecm_core.io import roles
from cellecm_core.io.findings import Findings
from cellecm_core.study.names import find_name, simple
from cellecm_core.study.values import canonical, missing_among

VAGUE = ("id", "key")
_SPECIMEN = re.compile(r"(sample|specimen|biopsy|block|eartag)(id|no|nr|number|name|code)?")
_SUBJECT_ID = re.compile(rf"({roles.SUBJECT_WORDS}|{roles.FURTHER_SUBJECT_WORDS}|pt|pat)\d+")
_FURTHER = re.compile(roles.FURTHER_SUBJECT_WORDS)
_GROUP = re.compile(r"(experimental|treatment)?(group|arm)|genotype|strain|cohort|sex|diet")
_CONDITION = re.compile(rf"{_GROUP.pattern}|condition|treatment|diagnosis")
_NO_SUBJECT = re.compile(
    rf"{_CONDITION.pattern}|.*(fold|batch|stage|grade|slide|tma|run|day|week|time|age|dose|cage"
    r"|litter|site|date|size|score|type|status|label|region|event).*|p?[tnm]"
)
_OF_ONE_ANIMAL = re.compile(
    "batch|slide|tma|run|time|day|site|region|area|zone|tissue|organ|lobe|side|locat|section|field"
    "|core|roi|image|rep|panel|pixel"
)
_WITHIN_SUBJECT = re.compile(
    r"pre|post|before|after|baseline|day|week|visit|left|right|ipsi|contra|adjacent|tumou?r|lesion"
    r"|primary|metasta|margin"
)


def subject_column(
    table: pd.DataFrame, given: dict[str, str], findings: Findings, *, last_resort: bool
) -> str | None:
    """The likeliest one. As a `last_resort`, also a column that is only called ID, or sample."""
    if "subject" in given:
        return find_name(given["subject"], table) if given["subject"] else None
    found = _named(table)
    if findings.guessing:
        found = [name for name in _named(table, any_size=True) if not _FURTHER.match(simple(name))]
    if last_resort:
        found += [column for column in table if simple(column) in VAGUE]
        found += [] if findings.guessing else _specimens(table)
    return next(iter(found), None)


def with_subjects(
    samples: pd.DataFrame,
    column: str | None,
    rois: list[str],
    given: dict[str, str],
    findings: Findings,
) -> pd.DataFrame:
    """`samples` with a `subject` column, where `column` has been checked to be one."""
    findings.choices["sample_columns"] = [name for name in samples if name != "pixel_size_um"]
    if given.get("subject") and not column:
        raise InputError(
            f"No sheet has a column '{given['subject']}'. "
            f"There are: {listing(samples, 20) or 'none'}."
        )
    if "subject" in samples and column != "subject":
        samples = samples.rename(columns={"subject": "subject (sheet)"})
    findings.decided["Subject"] = f"'{column}'" if column else "each ROI is its own"
    if column is None:
        if len(rois) > 1 and "subject" not in given:
            findings.note(
                "No column names the patient or animal, so each ROI counts as its own subject. "
                "If ROIs share one, add a 'subject' column or choose one (--column subject=NAME)."
            )
        return samples
    findings.roles["subject"] = column
    subjects = samples[column]
    if not findings.guessing:
        subjects = subjects.mask(subjects.map(canonical).isin(missing_among(subjects)), "")
    own = samples.assign(**{column: subjects}).loc[rois]
    _check_blanks(own, column, findings)
    if "subject" not in given and not _ask_among_rivals(own, column, findings):
        _ask_if_numbered_anew(own[own[column] != ""], column, findings)
        _note_if_named_like_rois(own[column], findings)
    return samples.assign(subject=subjects)


def _named(table: pd.DataFrame, *, any_size: bool = False) -> list[str]:
    """A column "case" with two values says case or control, and "animal" may say only "mouse"."""
    named = roles.candidates("subject", table)
    named = [name for name in named if simple(name) != "case" or table[name].nunique() > 2]
    return [name for name in named if table[name].nunique() > 1 or any_size] or named


def _specimens(table: pd.DataFrame) -> list[str]:
    """Columns that gather ROIs into samples, or whose values are such as `mouse3`."""
    return [
        name
        for name, own in table.items()
        if (_SPECIMEN.fullmatch(simple(name)) or _SUBJECT_ID.fullmatch(simple(own.iloc[0])))
        and (own != "").all()
        and own.str.contains(r"\d").all()
        and 1 < own.nunique() < len(own)
    ]


def _check_blanks(samples: pd.DataFrame, column: str, findings: Findings) -> None:
    blank = samples[samples[column] == ""]
    described = (blank.drop(columns="pixel_size_um", errors="ignore") != "").any(axis=1)
    if described.any() and not {"no-subject", "guesses"} & set(findings.accepted):
        rois = list(blank.index[described])
        findings.refuse(
            f"'{column}' is blank for {listing(rois, 12)}. Fill it in: counted as a subject each, "
            "ROIs of one patient would pass for independent ones.",
            f'Or give --leave-out "{",".join(rois[:12])}", or --accept no-subject.',
            {
                f"Leave out {counted(len(rois), 'ROI')}": {"leave_out": rois},
                "Each is its own subject": {"accept": ["no-subject"]},
            },
        )
    elif len(blank):
        names = listing(blank.index)
        findings.note(f"With no '{column}', each of these is its own subject: {names}.")


def _ask_among_rivals(samples: pd.DataFrame, column: str, findings: Findings) -> bool:
    """Other columns that would gather the ROIs differently."""
    per_roi = samples[column].is_unique
    if column == "subject" and not per_roi:
        return False
    rivals = _named(samples)
    if per_roi or column not in rivals:
        rivals += _specimens(samples)
    if per_roi and simple(column) in VAGUE:
        rivals += [name for name in samples if _is_nested_in_a_condition(samples, name)]
    filled = samples[samples[column] != ""]
    rivals = [
        name
        for name in dict.fromkeys(rivals)
        if not _gather_alike(filled[filled[name] != ""], column, name)
    ]
    if rivals:
        counts = {name: samples[name][samples[name] != ""].nunique() for name in (*rivals, column)}
        options = [f"'{name}' ({count} different)" for name, count in counts.items()]
        findings.ask(
            f"Which column names the patient or animal? Of the {len(samples)} ROIs, it could be "
            f"{' or '.join(options)}.",
            "Give --column subject=NAME.",
            {f"Use {name}": {"columns": {"subject": name}} for name in counts},
            guess=f"'{column}' is used",
        )
    return bool(rivals)


def _gather_alike(samples: pd.DataFrame, one: str, other: str) -> bool:
    pairs = set(zip(samples[one], samples[other], strict=True))
    return len(pairs) == samples[one].nunique() == samples[other].nunique()


def _is_nested_in_a_condition(samples: pd.DataFrame, name: str) -> bool:
    """As animals are: several to a condition, each with a few ROIs."""
    sizes = samples[name].value_counts()
    if _NO_SUBJECT.fullmatch(simple(name)) or len(sizes) < 4 or sizes.median() < 2:
        return False
    conditions = (one for one in samples if _CONDITION.fullmatch(simple(one)))
    return any(samples.groupby(name)[one].nunique().max() == 1 for one in conditions)


def _ask_if_numbered_anew(samples: pd.DataFrame, column: str, findings: Findings) -> None:
    """Mouse 1 of the controls and mouse 1 of the treated would be paired as one animal."""
    numbers = pd.to_numeric(samples[column].str.extract(r"^\D*(\d+)$")[0])
    if numbers.isna().any():
        return
    is_animal = not re.match("subject|patient|donor|participant|case|pid|ptid", simple(column))
    conditions = [name for name in samples if _CONDITION.fullmatch(simple(name))]
    if is_animal and not conditions and simple(column) not in VAGUE:
        conditions = [name for name in samples if _may_be_a_condition(samples[name])]
    for name in conditions:
        groups = samples[samples[name] != ""].groupby(name)[column]
        ids = [set(own) for _, own in groups]
        shared = set.intersection(*ids) if len(ids) > 1 else set()
        counts_up = numbers.min() <= 2 and numbers.max() <= 2 * numbers.nunique()
        in_doubt = (
            is_animal or samples[column].str.isdigit().all() or _GROUP.fullmatch(simple(name))
        )
        repeated = any(_WITHIN_SUBJECT.search(level.casefold()) for level in groups.groups)
        overlap = len(shared) > max(1, min(map(len, ids), default=0) / 2)
        if counts_up and in_doubt and overlap and not repeated:
            findings.ask(
                f"The same ids in '{column}' occur under each '{name}' ({listing(groups.groups)}). "
                "Are they numbered anew in each, or was every subject measured in each?",
                f'If numbered anew, give --column "subject={name}+{column}"; if they are the same '
                f'subjects, --column "subject={column}".',
                {
                    f"Numbered anew in each {name}": {"columns": {"subject": f"{name}+{column}"}},
                    "The same subjects: pair them": {"columns": {"subject": column}},
                },
                guess="they are paired",
            )
            return


def _may_be_a_condition(values: pd.Series) -> bool:
    is_named_otherwise = _OF_ONE_ANIMAL.search(simple(str(values.name)))
    return 1 < values.nunique() <= 6 and not (is_named_otherwise or values.str.isdigit().all())


def _note_if_named_like_rois(subjects: pd.Series, findings: Findings) -> None:
    """`P1_a` and `P1_b` are two cores of one patient."""
    parts = subjects.str.extract(r"^(.*\d)[ _.-](\D*\d?\d|[A-Za-z])$")
    if subjects.is_unique and parts.notna().all(axis=None):
        stems, endings = parts.nunique()
        if endings <= stems <= len(subjects) / 2 and stems > 2:
            findings.note(
                f"'{subjects.name}' differs in every ROI, as in {listing(subjects.iloc[:3])}, and "
                f"so makes {len(subjects)} subjects. If these are fields of {stems} subjects, add "
                "a column that names those."
            )
