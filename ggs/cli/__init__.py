"""The ``ggs`` command."""

from __future__ import annotations

import importlib
import os
import re
import signal
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from ggs._files import protecting_inputs
from ggs.errors import ConvergenceError

#: Each is a module of this package that holds a click command called ``command``.
COMMANDS = [
    "demo",
    "motifs",
    "scan",
    "segment",
    "resequence",
    "spectrum",
]

#: How schedulers, ``timeout`` and a closed terminal ask a job to end.
_STOP_SIGNALS = ("SIGTERM", "SIGHUP", "SIGXCPU", "SIGUSR1", "SIGUSR2")


@contextmanager
def _stopping_as_on_ctrl_c(received: list[int]) -> Iterator[None]:
    """Turn the first signal to stop into a KeyboardInterrupt, and note its number."""

    def stop(number: int, _: object) -> None:
        received.append(number)
        if len(received) == 1:  # a second, sent to the process group, must not cut the save short
            raise KeyboardInterrupt

    may_handle = threading.current_thread() is threading.main_thread()
    wanted = [one for one in signal.Signals if may_handle and one.name in _STOP_SIGNALS]
    fatal = [one for one in wanted if signal.getsignal(one) is signal.SIG_DFL]  # unlike under nohup
    try:
        for one in fatal:
            signal.signal(one, stop)
        yield
    finally:
        for one in fatal:
            signal.signal(one, signal.SIG_DFL)


class _Commands(click.Group):
    """Loads a command only when it is used, and ends a user's mistake with one line."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = importlib.import_module(f"ggs.cli.{cmd_name}").command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """List each command with its whole first sentence, which click would cut short."""
        commands = [(name, self.get_command(ctx, name)) for name in self.list_commands(ctx)]
        with formatter.section("Commands"):
            formatter.write_dl([(name, c.get_short_help_str(200)) for name, c in commands if c])

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except click.NoSuchOption as error:
            raise _usage(error) from None

    def invoke(self, ctx: click.Context) -> Any:
        signals: list[int] = []
        try:
            with warnings.catch_warnings(), protecting_inputs(), _stopping_as_on_ctrl_c(signals):
                warnings.showwarning = _show_warning
                result = super().invoke(ctx)
            sys.stdout.flush()
            return result
        except click.UsageError as error:
            raise _usage(error) from None
        except KeyboardInterrupt:
            click.echo("Interrupted.", err=True)
            ctx.exit(128 + (signals[0] if signals else signal.SIGINT))
        except BrokenPipeError:
            # Python flushes once more on exit, and would report that failure too.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            ctx.exit(141)
        except (ValueError, OSError, ConvergenceError, MemoryError) as error:
            if os.environ.get("GGS_TRACEBACK"):
                raise
            raise click.ClickException(self._respell(ctx, _one_line(error))) from None

    def _respell(self, ctx: click.Context, message: str) -> str:
        """Put the command's options in place of the library's keywords: --ess for ``ess=``."""
        command = self.get_command(ctx, ctx.invoked_subcommand or "")
        for option in command.params if command else []:
            flag = max(option.opts, key=len)
            message = re.sub(rf"\b{option.name}=(?![^\s,;.])( \({flag}\))?", flag, message)
        return message


def _one_line(error: BaseException | str) -> str:
    if isinstance(error, MemoryError):
        return "not enough memory for this input"
    if isinstance(error, OSError) and error.strerror:
        error = f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return " ".join(str(error).split())


def _usage(error: click.UsageError) -> click.ClickException:
    hint = f" See '{error.ctx.command_path} --help'." if error.ctx else ""
    brief = click.ClickException(_one_line(error.format_message()) + hint)
    brief.exit_code = error.exit_code  # type: ignore[misc]
    return brief


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    click.echo(f"Warning: {_one_line(message)}", err=True)


def _show_version(ctx: click.Context, _: click.Parameter, wanted: bool) -> None:
    if wanted:
        from ggs._report import version

        click.echo(f"ggs {version()}")
        ctx.exit()


@click.group("ggs", cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.option(
    "--version", is_flag=True, expose_value=False, callback=_show_version, help="Show the version."
)
def main() -> None:
    """Find motifs in, resequence and segment biological sequences, by MCMC."""
