"""How a result was reached, as the fields of a Finding."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import xarray as xr

from causalinfo.core.protocol import Estimator
from causalinfo.core.signals import Signals
from causalinfo.results.background import Curves, FoundBackground
from causalinfo.study.nodes import Nodes
from causalinfo.study.study import Study

_NOTES_KEPT = 8
_CHANNELS_SHOWN, _SAMPLES_SHOWN = 6, 2000


def record(study: Study, estimator: Estimator, notes: Iterable[str] = ()) -> dict[str, Any]:
    """All but `test` and `diagnostics`."""
    design, scores = study.design, study.order.scores
    evoked = ["The mean over trials (the evoked response) was accounted for."] * design.evoked_removed
    return {
        "estimator": estimator.name,
        "settings": repr(estimator),
        "lags": study.order.order,
        "source_lags": study.lagging.source,
        "target_lags": study.lagging.target,
        "lag_table": None
        if scores is None
        else xr.DataArray(list(scores.values()), {"order": list(scores)}, "order"),
        "n_rows": design.n_rows,
        "n_missing": design.n_missing,
        "seed": study.run.seed,
        "background": background_of(design.signals.tested or design.signals),
        "notes": tuple(dict.fromkeys([*study.notes, *evoked, *notes])),
    }


def joint_record(
    study: Study, nodes: Nodes, estimators: Sequence[Estimator], tests: Sequence[str], notes: Sequence[str]
) -> dict[str, Any]:
    """The record of a result that several estimators and tests may have had a part in."""
    more = [f"{len(notes) - _NOTES_KEPT} more notes concern single links."] * (len(notes) > _NOTES_KEPT)
    return record(study, estimators[0], [*notes[:_NOTES_KEPT], *more]) | {
        "estimator": " and ".join(each.name for each in estimators),
        "settings": " and ".join(map(repr, estimators)),
        "test": " or ".join(sorted(tests)) or None,
        "given": tuple(study.design.series.names[channel] for channel in nodes.given),
    }


def background_of(signals: Signals) -> FoundBackground | None:
    if not signals.searched:
        return None
    series, found = signals.series, signals.found
    shown = sorted(range(series.n_channels), key=lambda channel: not found[channel].words)[:_CHANNELS_SHOWN]
    samples = np.arange(0, len(series.values), -(-len(series.values) // _SAMPLES_SHOWN))
    data, (left, scale) = series.values[samples][:, shown], signals.standardized
    fitted = np.where(signals.valid[samples, None], data - left[samples][:, shown] * scale[shown], np.nan)
    own = " of each condition" * bool(signals.condition.any())
    return FoundBackground(
        terms={name: each.words for name, each in zip(series.names, found, strict=True) if each.words},
        evoked=f"the evoked response{own}" if signals.evoked_removed else None,
        _curves=Curves(tuple(series.names[channel] for channel in shown), samples, data, fitted),
    )
