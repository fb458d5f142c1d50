"""Each target's lagged parents."""

from causalinfo.analysis.setting import Nodes, Setting
from causalinfo.analysis.workers import Workers
from causalinfo.core.query import Columns, lagged


def search_parents(setting: Setting, nodes: Nodes, workers: Workers) -> dict[int, Columns]:
    """By target node, the strongest first. Use `workers.map`, which gives threads, clusters and checkpoints."""
    return {node: lagged(block, setting.lagging.target) for node, block in enumerate(nodes.blocks)}
