"""A pandas table as a recording."""

from typing import TYPE_CHECKING

from causalinfo.data.recording import Recording

if TYPE_CHECKING:
    import pandas as pd


def from_table(table: "pd.DataFrame") -> Recording:
    columns = [column.to_numpy() for _, column in table.items()]
    return Recording(columns, [len(table)], [str(name) for name in table.columns])
