"""`likewise profiles`."""

from dataclasses import asdict
from typing import Annotated, Any

from likewise_server.cli import options
from likewise_server.cli.connection import opened
from likewise_server.cli.options import option
from likewise_server.cli.terminal.output import confirm, say, say_json, say_table
from likewise_server.errors import show


def profiles(
    name: options.CaseBaseName,
    drop: Annotated[
        str | None, option("--drop PROFILE", "Delete it, with its feedback and models.")
    ] = None,
    yes: options.Yes = False,
    server: options.Server = options.DEFAULT_SERVER,
    as_json: options.Json = False,
) -> None:
    """List the audiences that teach models of their own, or delete one."""
    with opened(server, name) as cases:
        if drop is not None:
            if not yes:
                confirm(f"Delete the profile {show(drop)}, with its feedback and models?")
            cases.drop_profile(drop)
        listed = cases.profiles()
    if as_json:
        say_json([asdict(profile) for profile in listed] if drop is None else {"dropped": drop})
    elif drop is not None:
        say(f"Dropped the profile {show(drop)}.")
    else:
        say_table(["profile", "learner", "answers", "model", ""], map(_row, listed))


def _row(profile: Any) -> list[str]:
    answers, model = f"{profile.answer_count:,}", str(profile.model_version or "-")
    return [profile.name, profile.learner, answers, model, "pinned" if profile.pinned else ""]
