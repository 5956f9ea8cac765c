"""The `leibler` command: parse arguments, call the library, print."""

import re
import sys
import warnings

import typer

import leibler as lb
from leibler.cli import classify, learning, measures, networks
from leibler.cli.output import note, whole_output
from leibler.cli.tables import keywords_as_flags


def _group(help: str | None) -> typer.Typer:
    settings = {"help_option_names": ["-h", "--help"], "max_content_width": 110}
    return typer.Typer(
        help=help,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings=settings,
    )


app, gp = _group(lb.__doc__), _group("Fit and apply a Gaussian-process classifier.")
for command in (*measures.COMMANDS, *networks.COMMANDS, *learning.COMMANDS):
    app.command()(command)
for subcommand in classify.COMMANDS:
    gp.command()(subcommand)
app.add_typer(gp, name="gp")


def _version(asked: bool) -> None:
    if asked:
        print(f"leibler {lb.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: bool = typer.Option(False, "--version", callback=_version, help="Print the version."),
) -> None:
    pass


def _in_flags(message: str) -> str:
    """The library's remedies, as the command line spells them."""
    message = re.sub(
        r"\buse estimate_\w+(, estimate_\w+ or estimate_\w+, which sample instead)?",
        "estimate with --samples N",
        message,
    )
    message = re.sub(r"\bgp_nodes=\[(.*?)\]", r"--gp-node \1", message)
    message = message.replace("pass rename=True", "pass --rename")
    return keywords_as_flags(message).replace("Raise memory_limit", "Raise --memory-limit")


def main() -> None:
    """Run the command line. A refusal is one message on stderr and exit status 1."""
    warnings.showwarning = lambda message, *_, **__: note(
        f"leibler: warning: {_in_flags(str(message))}"
    )
    try:
        with whole_output():
            app(prog_name="leibler")
    except lb.LeiblerError as error:
        note(f"leibler: {_in_flags(str(error))}")
        sys.exit(1)
    except BrokenPipeError:  # As when head has seen enough.
        sys.exit(1)
    except OSError as error:
        note(f"leibler: the output is incomplete: {error.strerror or error}")
        sys.exit(1)
