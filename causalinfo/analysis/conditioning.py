"""Small conditioning sets, from each target's parents."""

from collections.abc import Mapping

from causalinfo.analysis.plans import Plan, pairwise_plan
from causalinfo.analysis.setting import Nodes, Setting
from causalinfo.core.measures import Measure, Side
from causalinfo.core.query import Columns


def parents_plan(
    setting: Setting, nodes: Nodes, parents: Mapping[int, Columns], measure: Measure, side: Side
) -> Plan:
    """Each link given the target's other parents."""
    plan = pairwise_plan(nodes, setting.lagging, measure, side, setting.design.series.kinds)
    return plan._replace(conditioning="parents", parents=parents)
