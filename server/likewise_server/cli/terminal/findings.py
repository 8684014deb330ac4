"""Prints what an audit found, with the most important findings first."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from likewise_server.cli.terminal.output import say, say_paragraph, say_table
from likewise_server.reports.formatting import Rounding, brief, counted

if TYPE_CHECKING:
    import likewise

_ROWS, _IDS = 10, 5


@dataclass
class Findings:
    solution: str | None
    radius: float
    limit: int
    duplicates: "list[likewise.Duplicates]"
    suspects: "list[likewise.Suspect]" = field(default_factory=list)
    redundant: "likewise.Redundant | None" = None
    why_no_redundant: str = ""


def say_all(found: Findings) -> None:
    say()
    _say_duplicates(found)
    say()
    if not found.solution and found.suspects:
        return _say_suspects(found)
    if not found.solution:
        say_paragraph("The case base has no solution, so no case can be suspect or redundant.")
        return
    _say_suspects(found)
    say()
    say_paragraph(f"Redundant: {_on_redundant(found)}")


def _say_duplicates(found: Findings) -> None:
    groups = found.duplicates
    if not groups:
        say_paragraph(
            f"Duplicates: none within {found.radius:g}. A greater --radius finds near ones."
        )
        return
    count, disagreeing = sum(map(len, groups)), sum(group.disagrees for group in groups)
    text = (
        f"Duplicates: {count:,} cases in {counted(len(groups), 'group')}, within {found.radius:g}."
    )
    if found.solution:
        text += f" Groups that disagree on {found.solution}: {disagreeing:,}."
    say_paragraph(text + " Look at those first." * bool(disagreeing))
    say_table(
        ["group", "cases", "disagrees", "ids"],
        (
            [str(number), f"{len(ids):,}", "yes" if ids.disagrees else "no", _first(ids)]
            for number, ids in enumerate(groups[:_ROWS], 1)
        ),
    )


def _say_suspects(found: Findings) -> None:
    if not (count := len(found.suspects)):
        say_paragraph(f"Suspects: none. No case's neighbours contradict its {found.solution}.")
        return
    cases = (
        f"the first {counted(count, 'case')}" if count == found.limit else counted(count, "case")
    )
    reasons = [f"whose {found.solution} the neighbours contradict"] if found.solution else []
    reasons += ["that seldom helped"] * any(suspect.tried for suspect in found.suspects)
    say_paragraph(
        f"Suspects: {cases} {' or '.join(reasons)}. An unusual case is listed as well as a "
        "wrong one."
    )
    rows = []
    for suspect in found.suspects[:_ROWS]:
        solutions = brief(suspect.solution), brief(suspect.suggested)
        nearest = _first([neighbour.id for neighbour in suspect.neighbours])
        record = f"helped {suspect.helped} of {suspect.tried}" if suspect.tried else ""
        rows.append(
            [
                suspect.id,
                *solutions,
                f"{suspect.score:.2f}",
                "; ".join(filter(None, [record, nearest])),
            ]
        )
    say_table(["id", "has", "suggested", "score", "nearest"], rows)


def _on_redundant(found: Findings) -> str:
    if (ids := found.redundant) is None:
        return f"cannot tell. {found.why_no_redundant}"
    if not ids:
        return "none. Predictions of held-out cases would be worse with fewer cases."
    what = "mean error" if ids.metric == "mae" else "error rate"
    errors = ids.error, ids.error_without, ids.baseline_error
    rounding = Rounding.of(errors) if ids.metric == "mae" else Rounding(".1%")
    whole, without, baseline = map(rounding.shown, errors)
    return (
        f"{len(ids):,} of {counted(ids.solved_count, 'solved case')} can go together. On "
        f"{ids.held_out_count:,} held-out cases the {what} is {whole} with them and {without} "
        f"without them; with no neighbours at all it is {baseline}."
    )


def _first(ids: list[str]) -> str:
    return ", ".join(ids[:_IDS]) + ", ..." * (len(ids) > _IDS)
