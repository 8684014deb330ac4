"""What can be kept of a pick or a ranking when some of its cases have been deleted since."""

from collections.abc import Container

from likewise_server.engine.feedback_items import Judgement, Outcome, Pick, Ranking


def without(judgement: Pick | Ranking | Outcome, gone: Container[str]) -> Judgement | None:
    """Removes the cases in `gone`. None if what is left says nothing, or changes the meaning.

    >>> without(Pick(("a", "b", "c"), "c"), {"a"})
    Pick(cases=('b', 'c'), chosen='c')
    >>> without(Pick(("a", "b", "c"), ("c",)), {"c"})  # which is not "none would do"
    """
    if isinstance(judgement, Outcome):
        return None
    cases = tuple(case for case in judgement.cases if case not in gone)
    if isinstance(judgement, Ranking):
        return Ranking(cases) if len(cases) > 1 else None
    picked = tuple(case for case in judgement.picked if case not in gone)
    if len(picked) == len(cases) or (judgement.picked and not picked):
        return None
    return Pick(cases, judgement.chosen if picked == judgement.picked else picked)
