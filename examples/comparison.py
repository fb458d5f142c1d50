"""Tells a linear link from a nonlinear one. `python examples/comparison.py docs/comparison.png` draws it."""

import sys

import causalinfo as ci

comparison = ci.compare(ci.simulate.example())
print(comparison)

ax = comparison.plot()
ax.set_title("x drives one channel linearly, and another through its square", loc="left")
if len(sys.argv) > 1:
    ax.figure.savefig(sys.argv[1], dpi=130)
