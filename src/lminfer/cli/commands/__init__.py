"""The commands, by topic. Each imports what is heavy only when it runs."""

import click

from lminfer import __version__
from lminfer.cli.commands import (
    diagnostics,
    hypotheses,
    models,
    pictures,
    planning,
    response,
    textbook,
    variance,
)
from lminfer.cli.parsing import WIDTH, write_opening
from lminfer.errors import Error, quoted
from lminfer.text.catalogue import usage

_TOPICS = {
    "Estimates": (
        *(models.fit, models.summary, models.stats, models.vcov, variance.effects),
        *(models.merge, models.update, models.columns),
    ),
    "Test": (
        *(hypotheses.test, hypotheses.estimate, hypotheses.retention, hypotheses.region),
        *(variance.anova, variance.compare, hypotheses.means, hypotheses.contrasts),
        hypotheses.slopes,
        variance.variance_components,
    ),
    "Predict": (response.predict, response.band, response.calibrate),
    "Check": (
        *(diagnostics.check, diagnostics.influence, diagnostics.vif, variance.lack_of_fit),
        *(diagnostics.residuals, diagnostics.adjusted, diagnostics.independent_residuals),
        *(diagnostics.press, diagnostics.boxcox),
    ),
    "Plan": (planning.power, planning.simulate, planning.draw),
    "By hand": (textbook.groups, textbook.matrix, textbook.quantile),
    "Show": (pictures.plot, pictures.report, pictures.side_by_side),
}
COMMANDS = {command.name: command for commands in _TOPICS.values() for command in commands}

_ABOUT = (
    "Exact, fast inference in linear models. FILE is a file, a glob, or - for standard input. "
    "A model saved with --save takes the place of the files and the formula."
)


class _Program(click.Group):
    def parse_args(self, context: click.Context, arguments: list[str]) -> list[str]:
        name, *rest = arguments or ["help"]
        if context.resilient_parsing:
            return super().parse_args(context, arguments)
        if name in ("help", "-h", "--help"):
            return super().parse_args(context, [*(word for word in rest[:1] if word in COMMANDS), "--help"])
        if name in ("version", "-V", "--version"):
            return super().parse_args(context, ["--version"])
        if (command := name.replace("_", "-")) not in COMMANDS:
            import difflib

            near = difflib.get_close_matches(name[:200].lower(), COMMANDS)
            raise Error(usage.unknown_command(name, list(map(quoted, near))))
        return super().parse_args(context, [command, *rest])

    def format_help(self, context: click.Context, formatter: click.HelpFormatter) -> None:
        forms = ['COMMAND FILE... "FORMULA" [options]', "COMMAND MODEL [options]"]
        examples = [COMMANDS[name].examples[0] for name in ("fit", "test", "predict", "report")]
        write_opening(formatter, forms, [_ABOUT], examples)
        for topic, commands in _TOPICS.items():
            with formatter.section(topic):
                formatter.write_dl([(f"{c.name:12}", c.paragraphs[0]) for c in commands], col_max=12)
        formatter.write_paragraph()
        formatter.write_text(
            "'lminfer COMMAND --help' gives a command's options and examples, and 'lminfer --version' "
            "the version."
        )


PROGRAM = click.version_option(__version__, message="lminfer %(version)s")(
    _Program("lminfer", list(COMMANDS.values()), context_settings={"terminal_width": WIDTH})
)
