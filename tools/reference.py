"""A MkDocs hook that fills the reference page from the signatures and docstrings."""

import inspect
import re

import lminfer as lm
from lminfer.plots import Plots

MARK = "<!-- reference -->"


def entry(title, member, *, method):
    if isinstance(member, property):
        call = title
    else:
        signature = inspect.signature(member)
        bare = [p.replace(annotation=p.empty) for p in signature.parameters.values()][method:]
        call = f"{title}{inspect.Signature(bare)}"
    text = re.sub(r"^>>>.*?(?=\n\n|\Z)", r"```pycon\n\g<0>\n```", inspect.getdoc(member), flags=re.M | re.S)
    return f"### {title}\n\n```text\n{call}\n```\n\n{text}\n"


def members(prefix, kind):
    public = ((name, member) for name, member in inspect.getmembers(kind) if not name.startswith("_"))
    documented = ((name, member) for name, member in public if inspect.getdoc(member))
    return [entry(f"{prefix}.{name}", member, method=True) for name, member in documented]


def on_page_markdown(markdown, **_):
    if MARK not in markdown:
        return markdown
    functions = [name for name in lm.__all__ if inspect.isfunction(getattr(lm, name))]
    parts = ["## Functions\n", *(entry(f"lm.{name}", getattr(lm, name), method=False) for name in functions)]
    for prefix, kind in [
        ("model", lm.Model),
        ("model.plot", Plots),
        ("models", lm.Models),
        ("plan", lm.Plan),
        ("table", lm.Table),
    ]:
        parts += [f"## {kind.__name__}\n", *members(prefix, kind)]
    return markdown.replace(MARK, "\n".join(parts))
