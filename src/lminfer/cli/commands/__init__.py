"""The commands, by topic. Each imports what is heavy only when it runs."""

from lminfer.cli.commands import diagnostics, hypotheses, models, pictures, planning, response, variance
from lminfer.cli.parsing import Command, example_text, filled, listing
from lminfer.errors import Error, quoted, suggestion

_TOPICS = {
    "Estimates": (
        *(models.fit, models.summary, models.stats, models.vcov),
        *(models.merge, models.update, models.columns),
    ),
    "Test": (
        *(hypotheses.test, hypotheses.estimate, hypotheses.retention, hypotheses.region),
        *(variance.anova, variance.compare, hypotheses.means, hypotheses.contrasts),
    ),
    "Predict": (response.predict, response.band, response.calibrate),
    "Check": (
        *(diagnostics.check, diagnostics.influence, diagnostics.vif, variance.lack_of_fit),
        *(diagnostics.adjusted, diagnostics.independent_residuals),
    ),
    "Plan": (planning.power, planning.simulate, planning.draw),
    "Show": (pictures.plot, pictures.report, pictures.side_by_side),
}
COMMANDS = {command.name: command for commands in _TOPICS.values() for command in commands}

_ABOUT = (
    "Exact, fast inference in linear models. FILE is a file, a glob, or - for standard input. "
    "A model saved with --save takes the place of the files and the formula."
)


def find(name: str) -> Command:
    if command := COMMANDS.get(name.replace("_", "-")):
        return command
    hint = suggestion(name, list(COMMANDS), "commands")
    hint = hint if hint.endswith("?") else "The command comes first; 'lminfer --help' lists them."
    raise Error(f"There is no command {quoted(name)}. {hint}")


def general_help() -> str:
    examples = (COMMANDS[name].examples[0] for name in ("fit", "test", "predict", "report"))
    return "\n\n".join(
        [
            'Usage: lminfer COMMAND FILE... "FORMULA" [options]\n       lminfer COMMAND MODEL [options]',
            filled(_ABOUT),
            "\n".join(["Examples:", *map(example_text, examples)]),
            *(listing(topic, ((c.name, c.summary) for c in some), 15) for topic, some in _TOPICS.items()),
            "'lminfer COMMAND --help' gives a command's options and examples, and\n"
            "'lminfer --version' the version.",
        ]
    )
