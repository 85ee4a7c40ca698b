"""What the user chooses once for all analyses: which ROIs, what is compared, and against what."""

from typing import Any

from pydantic import field_validator

from cellecm_core.engine.settings import Settings, setting

# The column of the sheet that says which class each part is of, where regions are compared.
REGION_COLUMN = "region class"


class DesignSettings(Settings):
    section = "design"

    where: tuple[str, ...] = setting(
        (),
        "Cohort filter",
        "Keeps those ROIs; also with !=, < and >. May be repeated.",
        metavar="COLUMN=A,B",
        repeated=True,
    )
    region: tuple[str, ...] = setting(
        (), "Regions", "Keeps only what lies in regions of these classes.", metavar="CLASS"
    )
    compare_regions: tuple[str, ...] = setting(
        (),
        "Compare regions",
        "Compares these classes of regions within each subject, against the first.",
        metavar="A,B",
    )
    by: str = setting(
        "",
        "Compare by",
        "The sample column of conditions, or of numbers such as age; else the likeliest one.",
        metavar="COLUMN",
    )
    reference: str = setting(
        "", "Reference", "The condition that the others are compared with.", metavar="LEVEL"
    )
    covariates: tuple[str, ...] = setting(
        (), "Covariates", "Further columns to adjust for, such as age and sex.", metavar="A,B"
    )
    rank_test: bool = setting(
        False,
        "Rank test",
        "Compares ranks instead of fitting a linear model. It needs 4 subjects a side or more, "
        "and adjusts for nothing.",
        before=True,
    )
    batch: str = setting(
        "", "Batch", "The column that says which ROIs were stained together.", metavar="COLUMN"
    )
    pairing: str = setting(
        "",
        "Pairing",
        "The column that names matched sets, such as litters; else a subject is its own match.",
        metavar="COLUMN",
    )
    group: dict[str, tuple[str, ...]] = setting(
        {},
        "Groups of types",
        "Names a group of cell types, which can stand wherever a type can. May be repeated.",
        metavar="NAME=A,B",
    )

    @field_validator("where", "region", "compare_regions", mode="before")
    @classmethod
    def _one_or_several(cls, value: Any) -> Any:
        return (value,) * bool(value) if isinstance(value, str) else value

    @field_validator("group", mode="before")
    @classmethod
    def _lists_of_types(cls, groups: Any) -> Any:
        if not isinstance(groups, dict):
            return groups
        return {
            str(name).strip(): [one.strip() for one in types.split(",") if one.strip()]
            if isinstance(types, str)
            else types
            for name, types in groups.items()
        }
