"""The study behind every verb: its background, its rows and its lags."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from causalinfo.background.removal import has_many_trials, signals_of
from causalinfo.background.settings import BackgroundLike
from causalinfo.core.design import Design, Scan
from causalinfo.core.lags import Lagging, Lags, LagsLike, is_automatic, require_positive_integer
from causalinfo.core.measures import Roles
from causalinfo.core.protocol import Estimator, Prepared
from causalinfo.core.query import Query, lagged, present
from causalinfo.core.signals import Evoked, Signals
from causalinfo.data.checks import remarks
from causalinfo.data.errors import DataError
from causalinfo.data.series import TimeSeries
from causalinfo.estimators.linear import dumitrescu_hurlin
from causalinfo.execution.run import Run
from causalinfo.inference.answers import Answer, TestLike, answer, is_textbook
from causalinfo.inference.resampling import Surrogates
from causalinfo.selection.delays import far_delays, scan_ceiling, side_depth
from causalinfo.selection.forward import select, singly
from causalinfo.selection.orders import PAST_LEVEL, Order, select_order
from causalinfo.study.mixing import mixing_notes
from causalinfo.study.rivalry import Rivalry
from causalinfo.study.size import require_room_for_columns

_SHORT_TRIAL = 40  # samples
_DYNAMICS = "What looked like backgrounds is better predicted by the other channels' past, so it was left in."
_BLURRED = (
    "A link is so tight that taking out the backgrounds would blur it, so only the test does without them."
)


class Request(NamedTuple):
    """The options that settle a study, as a verb takes them."""

    lags: LagsLike
    evoked: Evoked
    background: BackgroundLike
    test: TestLike = "auto"
    source_lags: Iterable[int] | None = None
    target_lags: Iterable[int] | None = None
    windowed: bool = False  # whether each test sees only a part of every trial

    def is_textbook(self, estimators: Sequence[Estimator]) -> bool:
        """Whether it asks for the numbers of other tools."""
        return is_textbook(self.test) or all(estimator.textbook for estimator in estimators)

    def signals(self, series: TimeSeries, estimators: Sequence[Estimator], run: Run) -> Signals:
        """A textbook estimator's value keeps the background. Its default test does not."""
        series = estimators[0].view(series) if len(estimators) == 1 else series
        is_order = self.source_lags is None and self.target_lags is None
        require_room_for_columns(series, self.lags if is_order else 1, estimators)
        if isinstance(self.test, Surrogates):
            self.test.require_room(1)
        # That test fits each unit alone, and the mean over units would tie them together.
        evoked: Evoked = "keep" if self.test == dumitrescu_hurlin.NAME else self.evoked
        signals = signals_of(series, evoked, self.background, run, textbook=self.is_textbook(estimators))
        if not signals.searched and self.background == "auto" and self.test == "auto":
            signals.tested = signals_of(series, evoked, "auto", run)
        return signals


@dataclass(frozen=True)
class Study:
    """What all estimators share, so that they answer the same question."""

    design: Design
    lagging: Lagging
    order: Order
    run: Run
    notes: tuple[str, ...]

    @classmethod
    def of(
        cls, series: TimeSeries, roles: Roles, estimators: Sequence[Estimator], run: Run, request: Request
    ) -> "Study":
        signals = request.signals(series, estimators, run)
        study = cls.over(signals, remarks(series), roles, estimators, run, request)
        study = study.with_levels_in_the_test(request)
        if request.background != "auto":
            return study
        rivalry = Rivalry(study.design)
        if rivalry.are_dynamics():
            return study.with_background_in(_DYNAMICS, in_the_test=True)
        if rivalry.is_blurred(roles.target):
            return study.with_background_in(_BLURRED)
        return study

    @classmethod
    def over(
        cls,
        signals: Signals,
        notes: tuple[str, ...],
        roles: Roles,
        estimators: Sequence[Estimator],
        run: Run,
        request: Request,
    ) -> "Study":
        design, order, lagging = _lags(signals, roles, estimators, run, request)
        design = design.at_depth(max(lagging.source + lagging.target + lagging.given * bool(roles.given)))
        design.require_rows(2, "any estimate")
        study = cls(design, lagging, order, run, notes + order.notes + mixing_notes(design, roles))
        return study.with_far_side_lags(roles) if is_automatic(request.lags) else study

    def with_far_side_lags(self, roles: Roles) -> "Study":
        """With those lags of the side information, out to the source's longest, that predict the target.

        A channel that relays a distant lag of the source would otherwise not be conditioned on there.
        """
        near = self.lagging.given
        if not (far := lagged(roles.given, sorted(set(range(1, max(self.lagging.source) + 1)) - set(near)))):
            return self
        fixed = lagged(roles.target, self.lagging.target) + lagged(roles.given, near)
        chosen = select(self.design, present(roles.target), fixed, singly(far), PAST_LEVEL)
        if not (found := sorted({lag for _, lag in chosen})):
            return self
        note = f"`given` was also taken at the lags {found}, which predict the target."
        lagging = self.lagging._replace(given=tuple(sorted((*near, *found))))
        return replace(self, lagging=lagging, notes=(*self.notes, note))

    def with_levels_in_the_test(self, request: Request) -> "Study":
        """In short trials, levels that are too faint to be found can still pass for a link."""
        design, series = self.design, self.design.series
        if request.test != "auto" or request.windowed or not has_many_trials(series):
            return self
        is_short = max(design.depth, 2) + 2 <= np.median(series.lengths) <= _SHORT_TRIAL
        if not is_short or design.for_test().signals.recursive.degree >= 0:
            return self
        signals = design.signals.copy()
        signals.tested = signals_of(series, signals.evoked, request.background, self.run, wary=True)
        if signals.tested.recursive.degree < 0:
            return self
        return replace(self, design=Design(signals, design.depth, design.rows, design.scan))

    def with_background_in(self, *notes: str, in_the_test: bool = False) -> "Study":
        """The same rows and lags, with the background left in the value."""
        design = self.design
        signals = Signals(design.series, design.signals.evoked)
        signals.tested = None if in_the_test else design.for_test().signals
        design = Design(signals, design.depth, design.rows, design.scan)
        return replace(self, design=design, notes=self.notes + notes)

    def seen_by(self, estimator: Estimator, request: Request) -> "Study":
        """Beside others, a textbook estimator still keeps the background in its value."""
        keeps_it = estimator.textbook and request.background == "auto" and self.design.signals.searched
        return self.with_background_in() if keeps_it else self

    def prepare(self, estimator: Estimator, queries: Sequence[Query]) -> Prepared:
        if reason := estimator.unsuitable(self.design, queries):
            raise DataError(reason)
        self.design.require_rows(2, "any estimate")
        return estimator.prepare(self.design, self.run)

    def answer(self, estimator: Estimator, queries: Sequence[Query], test: TestLike) -> list[Answer]:
        return answer(self.prepare(estimator, queries), queries, test)


def _lags(
    signals: Signals, roles: Roles, estimators: Sequence[Estimator], run: Run, request: Request
) -> tuple[Design, Order, Lagging]:
    """A design of depth 0 that says how far the test scans, the order, and the lags of the value."""
    lags, design = request.lags, Design(signals, 0)
    exact, wanted = (
        Lagging.of(1, request.source_lags, request.target_lags),
        lags if isinstance(lags, Lags) else Lags(),
    )
    if not is_automatic(lags):
        order = Order(require_positive_integer("lags, unless 'auto' or Lags(...),", lags))
    elif request.source_lags is not None and request.target_lags is not None and not roles.given:
        order = Order(max(exact.source + exact.target))
    else:
        order = select_order(design, wanted, estimators, roles.target, roles.source, run)
    if order.order >= signals.series.lengths.max():
        design.at_depth(order.order).require_rows(2, "any estimate")
    lagging = Lagging.of(order.order)
    is_open = is_automatic(lags) and request.source_lags is None and wanted.criterion == "auto"
    if is_open and not is_textbook(request.test):
        design = Design(signals, scan=Scan(wanted.max or scan_ceiling(design)))
        if not request.is_textbook(estimators):
            order, lagging = far_delays(design, order, roles, estimators, run)
        if request.test is not None:
            design.scan = design.scan._replace(side=side_depth(design, len(lagging.given), roles))
    source = lagging.source if request.source_lags is None else exact.source
    return (
        design,
        order,
        Lagging(source, lagging.target if request.target_lags is None else exact.target, lagging.given),
    )
