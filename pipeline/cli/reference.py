"""`python -m pipeline.cli.reference > docs/commands.md`: every command and option, from the parser."""

from argparse import Action

from pipeline.cli import COMMANDS, parser_of

_HEAD = """\
# Commands

`python -m pipeline.cli.reference` makes this page. Every command also takes `--json`, which prints the result
as one JSON object, and `--verbose`, which shows each child command.
[Architecture](architecture.md#the-public-surface) has the exit codes and the JSON keys.
"""


def reference() -> str:
    lines = [_HEAD]
    for name, summary in COMMANDS.items():
        actions = [each for each in parser_of(name)._actions if each.dest not in ("help", "json", "verbose")]
        lines += [f"## `torchfork {name}`\n", f"{summary[0].upper()}{summary[1:]}.\n"]
        if actions:
            lines += ["| argument | meaning |", "| --- | --- |", *map(_row, actions), ""]
    return "\n".join(lines).rstrip()


def _row(action: Action) -> str:
    choices = ",".join(action.choices) if action.choices else ""
    value = "" if action.nargs == 0 else str(action.metavar or choices or action.dest.upper())
    written = " ".join(
        filter(None, [", ".join(action.option_strings), value + "..." * (action.nargs in ("*", "+"))])
    )
    return f"| `{written}` | {(action.help or '') % vars(action)} |"


if __name__ == "__main__":
    print(reference())
