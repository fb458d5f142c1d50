"""The result of an entropy rate."""

from dataclasses import dataclass

from causalinfo.results import text
from causalinfo.results.base import Finding


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class EntropyRate(Finding):
    """`value` is in nats a sample. For continuous channels it is differential, in the data's own units."""

    target: tuple[str, ...]
    given: tuple[str, ...]
    side: str
    value: float

    def __str__(self) -> str:
        given = f" ‖ {text.block(self.given)}" if self.given else ""
        return (
            f"h({text.block(self.target)}{given}): {text.number(self.value)} nats a sample\n{self.footer()}"
        )
