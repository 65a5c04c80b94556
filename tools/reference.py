"""A MkDocs hook that fills the reference page from the signatures and docstrings."""

import inspect
import re

import lminfer as lm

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


def members(prefix, owner, *, inherits=None):
    """An entry for each public member, but for those that only pass on a member of `inherits`."""
    found = []
    for name, member in inspect.getmembers(owner):
        text = inspect.getdoc(member)
        passed_on = inherits and text == f"`{inherits}.{name}`, for each model."
        if text and not name.startswith("_") and not passed_on:
            found.append(entry(f"{prefix}.{name}", member, method=inspect.isclass(owner)))
    return found


def on_page_markdown(markdown, **_):
    if MARK not in markdown:
        return markdown
    functions = [name for name in lm.__all__ if inspect.isfunction(getattr(lm, name))]
    # The plots are bound to a fit, so only a model has them.
    plots = lm.fit("y ~ x", {"x": [1, 2, 3], "y": [1, 3, 2]}).plot
    sections = {
        "Functions": [entry(f"lm.{name}", getattr(lm, name), method=False) for name in functions],
        "Model": members("model", lm.Model),
        "Plots": members("model.plot", plots),
        "Models": ["Besides the methods of a model:\n", *members("models", lm.Models, inherits="Model")],
        "Plan": members("plan", lm.Plan),
        "Table": members("table", lm.Table),
    }
    parts = ["\n".join([f"## {title}\n", *entries]) for title, entries in sections.items()]
    return markdown.replace(MARK, "\n".join(parts))
