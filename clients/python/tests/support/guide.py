"""The set-up that is tested is the one in the guide."""

from types import ModuleType

from .stack import CHECKOUT

MAX_LINES = 10


def set_up(heading):
    """Runs the first Python block under the heading, as a module."""
    section = (CHECKOUT / "docs/frameworks.md").read_text().split(f"\n## {heading}\n")[1].split("\n## ")[0]
    block = section.split("```python\n")[1].split("```")[0]
    assert len(block.splitlines()) <= MAX_LINES, f"the set-up for {heading} is too long"
    module = ModuleType(heading)
    exec(block, vars(module))
    return module
