"""What each plane of an image is called. Its own name outranks the panel's."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from cellecm_core.engine.errors import InputError, listing
from cellecm_core.io.findings import Findings
from cellecm_core.io.panel import Panel, labelled_repeats
from cellecm_core.study.names import simple, tidy

_UNNAMED = re.compile(r"(channel|ch|c)?[\d_]+")
# A metal or a dye says how a channel was measured, and leaves it to the panel to say what.
_TAG = re.compile(
    r"(?!cd\d)([a-z]{1,2}\d{2,3}|\d{2,3}[a-z]{1,2})(di)?|(opal|alexa(fluor)?|af|atto|cy|cf)\d+"
    r"|dapi|hoechst\d*|fitc|tritc|texasred|gfp|rfp|pe|apc|(sample)?af|autofluorescence|blank|empty"
)


@dataclass
class ChannelNamer:
    """names_from: "images" or "panel" settles their conflicts, and "ask" does not."""

    panel: Panel
    names_from: str
    findings: Findings
    spellings: dict[str, str] = field(default_factory=dict)
    conflicts: dict[tuple[str, str], str] = field(default_factory=dict)

    def spelled(self, written: Sequence[str]) -> tuple[str, ...]:
        """The panel's spelling, else the first one met, so that ROIs agree on each channel."""
        names = [
            self.panel.name_of(name) or self.spellings.setdefault(name.casefold(), name)
            for name in labelled_repeats([tidy(name) for name in written], self.findings)
        ]
        return tuple(labelled_repeats(names, self.findings))

    def of_metals(self, path: Path, metals: Sequence[str], own: Sequence[str]) -> tuple[str, ...]:
        listed = [self.panel.name_of(metal) for metal in metals]
        return self._settled(path, own, listed)

    def of_stack(self, path: Path, own: Sequence[str], count: int) -> tuple[str, ...]:
        panel = self.panel
        if own and not all(_UNNAMED.fullmatch(simple(name)) for name in own):
            if count != len(panel.names):
                return self.spelled(own)
            known = set(filter(None, map(panel.name_of, own)))
            if known and self.findings.guessing and self.names_from == "ask":
                return self.spelled(own)
            listed = [
                None if panel.name_of(name) or row in known else row
                for name, row in zip(own, panel.names, strict=True)
            ]
            return self._settled(path, own, listed)
        if panel.path is None:
            self.findings.note(
                "The images do not name their channels. Add panel.csv with a row for each plane."
            )
            return tuple(f"Channel {number + 1}" for number in range(count))
        if count != len(panel.names):
            raise InputError(
                f"{path} has {count} planes, but {panel.path.name} lists {len(panel.names)} "
                "channels. If the image is truncated, copy it again; otherwise restore the panel, "
                "and its 'keep' column, to what it was when the images were made."
            )
        return panel.names

    def ask_about_conflicts(self) -> None:
        if not self.conflicts:
            return
        cases = listing(
            (
                f"{file} has {own} where the panel has {row}"
                for (own, row), file in self.conflicts.items()
            ),
            4,
        )
        if self.names_from != "ask":
            self.findings.decided["Channel names"] = f"from the {self.names_from}"
            self.findings.note(f"{cases}. The names are taken from the {self.names_from}.")
            return
        self.findings.ask(
            f"The images and the panel disagree: {cases}. Which is right?",
            "Give --channel-names images or --channel-names panel.",
            {f"The {one}": {"channel_names": one} for one in ("images", "panel")},
            guess="the panel's names are used",
        )

    def _settled(
        self, path: Path, own: Sequence[str], listed: Sequence[str | None]
    ) -> tuple[str, ...]:
        """`listed` holds what the panel says of each channel's metal or position, if anything."""
        by_panel = self.names_from == "panel" or (
            self.findings.guessing and self.names_from == "ask"
        )
        names = []
        for name, row in zip(own, listed, strict=True):
            if row and not _agree(name, row):
                self.conflicts.setdefault((name, row), path.name)
                row = row if by_panel else None
            names.append(row or name)
        # A marker that moved to another metal keeps its name, and the old channel has none.
        moved = {self.panel.name_of(n) for n, chosen in zip(own, names, strict=True) if n == chosen}
        for position, (name, chosen) in enumerate(zip(own, names, strict=True)):
            if chosen != name and chosen in moved and not by_panel:
                names[position] = f"{name} (not {chosen})"
        return self.spelled(names)


def _agree(own: str, listed: str) -> bool:
    """`Laminin_681((851))Sm147` is Laminin, but CD45 is not CD4."""
    if _TAG.fullmatch(simple(own)) or _UNNAMED.fullmatch(simple(own)) or not simple(own):
        return True
    return any(
        re.search(
            r"[\W_]*".join(map(re.escape, simple(short))) + r"[a-e]?(?![a-z0-9])", long.casefold()
        )
        for short, long in ((own, listed), (listed, own))
    )
