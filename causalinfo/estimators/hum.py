"""The residual-feature test on data that holds spectral lines."""

from causalinfo.core.design import Design
from causalinfo.core.protocol import Test
from causalinfo.estimators.linear.lines import find_lines
from causalinfo.estimators.linear.localization import without_drift_and_lines
from causalinfo.execution.run import Run
from causalinfo.inference.queries import feature_test


def hum_tests(design: Design, run: Run) -> tuple[Test, ...]:
    """The test again with any lines taken out: a hum that is in step across channels passes for a link.

    It joins the plain test and does not replace it, since filtering can break a nonlinear system's null.
    """
    return (feature_test(without_drift_and_lines(design), run),) if find_lines(design) else ()
