"""What a user may state about a table."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple


class Options(NamedTuple):
    """The options of `read`, and a `mask` over the table's rows."""

    time: str | None = None
    trial: Sequence[str] | None = None
    series: Sequence[str] = ()
    ignore: Sequence[str] = ()
    dims: Sequence[str] | None = None
    missing: Sequence[float | str] = ()
    sfreq: float | None = None
    kinds: str | Mapping[str, str] | None = None
    decimal: str | None = None
    date_format: str | None = None
    mask: Any = None

    @property
    def declared(self) -> Mapping[str, str]:
        """The columns whose kind is stated by name. They are channels, whatever they look like."""
        return self.kinds if isinstance(self.kinds, Mapping) else {}
