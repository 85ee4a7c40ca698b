"""Codes that stand for the names of ROIs and subjects."""

import secrets
from dataclasses import dataclass, field

ROI, SUBJECT = "ROI", "Subject"
# No vowels, so that no code is a word, and nothing that looks like another character.
_LETTERS, _DIGITS = "BCDFGHJKMNPQRSTVWXZ", "23456789"
CODE = rf"(?:{ROI}|{SUBJECT}) [{_LETTERS}]{{2}}[{_DIGITS}][{_LETTERS}]{{2}}\b"


@dataclass
class Codes:
    """By kind, each name's code. They are drawn at random, so the names do not give them away."""

    given: dict[str, dict[str, str]] = field(default_factory=lambda: {ROI: {}, SUBJECT: {}})

    def of(self, kind: str, name: str) -> str:
        own = self.given[kind]
        while name not in own:
            pools = (_LETTERS, _LETTERS, _DIGITS, _LETTERS, _LETTERS)
            code = f"{kind} {''.join(map(secrets.choice, pools))}"
            if code not in own.values():
                own[name] = code
        return own[name]
