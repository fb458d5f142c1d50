"""Writes reference.md from the docstrings: python docs/make_reference.py"""

import ast
import inspect
import pkgutil
import re
import textwrap
from functools import cached_property
from importlib import import_module
from pathlib import Path

import causalinfo as ci
from causalinfo import results
from causalinfo.results.base import Result


def signature(item):
    """Without annotations, which name private aliases."""
    found = inspect.signature(item)
    parameters = [
        each.replace(annotation=each.empty) for each in found.parameters.values() if each.name != "self"
    ]
    return str(found.replace(parameters=parameters, return_annotation=found.empty))


def markdown(docstring):
    """Turns the sections of a numpy-style docstring into lists."""
    text = re.sub(r"^(\w+)\n-{3,}\n", r"\1:\n\n", docstring or "", flags=re.MULTILINE)
    return re.sub(
        r"^(\S.*)\n((?: {4}.*\n?)+)", lambda m: f"- `{m[1]}`: {' '.join(m[2].split())}\n", text, flags=re.M
    )


def field_lines(cls):
    """Each field that the class declares, with the string that follows it in the source."""
    body = ast.parse(textwrap.dedent(inspect.getsource(cls))).body[0].body
    for node, after in zip(body, [*body[1:], None], strict=True):
        if (
            isinstance(node, ast.AnnAssign)
            and node.target.id[0] != "_"
            and "ClassVar" not in ast.unparse(node)
        ):
            documented = isinstance(after, ast.Expr) and isinstance(after.value, ast.Constant)
            yield node.target.id, after.value.value if documented else ""


def member_lines(cls):
    for name, member in vars(cls).items():
        if (
            name[0] != "_"
            and isinstance(member, property | cached_property | classmethod | type(signature))
            and member.__doc__
        ):
            yield (
                name
                + ("" if isinstance(member, property | cached_property) else signature(getattr(cls, name))),
                member.__doc__,
            )


def bullets(lines):
    return "\n".join(f"- `{name}`" + (f": {' '.join(text.split())}" if text else "") for name, text in lines)


def entry(name, item):
    parts = [f"### {name}"]
    if inspect.isclass(item) and issubclass(item, Result):
        base = item.__base__.__name__
        parts += [
            markdown(inspect.cleandoc(item.__doc__)),
            f"It has all that `{base}` has." * (item is not Result),
        ]
        parts.append(bullets([*field_lines(item), *member_lines(item)]))
    else:
        if not (inspect.isclass(item) and issubclass(item, Exception)):
            parts.append(
                f"```text\n{textwrap.fill(name + signature(item), 100, subsequent_indent='    ')}\n```"
            )
        parts += [
            markdown(inspect.getdoc(item)),
            bullets(member_lines(item)) if inspect.isclass(item) else "",
        ]
    return "\n\n".join(part.strip() for part in parts if part)


def public(module, prefix):
    own = [
        name for name, item in vars(module).items() if getattr(item, "__module__", None) == module.__name__
    ]
    names = sorted(getattr(module, "__all__", own), key=str.lower)
    items = ((name, getattr(module, name)) for name in names if name[0] != "_")
    return {prefix + name: item for name, item in items if inspect.isclass(item) or inspect.isfunction(item)}


def result_types():
    modules = [
        import_module(each.name) for each in pkgutil.iter_modules(results.__path__, "causalinfo.results.")
    ]
    classes = [each for module in modules for each in vars(module).values() if inspect.isclass(each)]
    return dict(sorted({each.__name__: each for each in classes if issubclass(each, Result)}.items()))


def reference():
    top = public(ci, "ci.")
    sections = {
        "Functions": {name: item for name, item in top.items() if inspect.isfunction(item)},
        "Data and settings": {
            name: item for name, item in top.items() if inspect.isclass(item) and not issubclass(item, Result)
        },
        "Neural models": public(ci.models, "ci.models."),
        "Results": result_types(),
        "Simulated systems": public(ci.simulate, "ci.simulate."),
    }
    parts = ["# API reference", "Made from the docstrings by `python docs/make_reference.py`."]
    for title, items in sections.items():
        parts += [f"## {title}", *(entry(name, item) for name, item in items.items())]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    Path(__file__).with_name("reference.md").write_text(reference(), encoding="utf-8")
