"""A memory that starts empty and retains one case at a time:

    python -m benchmarks.memory TRAIN.csv TEST.csv [--words-only]

The files have the columns text and category, as Banking77's do. All outcomes are simulated.
"""

import argparse
import itertools
from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd

import likewise

_UNKNOWN_INTENTS, _MAX_NOVELTY = 17, 0.8
_WRONG_SOLUTIONS = _WRONG_OUTCOMES = 0.1
_TRIES, _QUERIES_A_ROUND = 3, 250
_MEANING = {"attribute": "text", "kind": "embedding", "model": "Xenova/all-MiniLM-L6-v2"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs=2)
    parser.add_argument("--cases", type=int, default=2000, help="how many cases are retained")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--words-only", action="store_true", help="as without --embed")
    parser.add_argument("--only", choices=["no-match", "outcomes"])
    given = parser.parse_args()
    train, test = (pd.read_csv(f).sample(frac=1, random_state=given.seed) for f in given.files)
    measures = {} if given.words_only else {"text": {}, "text_meaning": _MEANING}
    schema, names = {"solution": "category", "measures": measures}, itertools.count()
    with likewise.open(timeout=None) as client:

        def memory_of(rows: pd.DataFrame) -> likewise.CaseBase:
            memory = client.create(f"memory-{next(names)}", schema=schema)
            for case in rows.to_dict("records"):
                memory.retain(case)
            memory.wait_for_embeddings()
            return memory

        for name, part in (("no-match", _no_match), ("outcomes", _outcomes)):
            if given.only in (None, name):
                random = np.random.default_rng(given.seed)
                for line in part(memory_of, train, test, given.cases, random):
                    print(line, flush=True)


MemoryOf = Callable[[pd.DataFrame], likewise.CaseBase]


def _no_match(
    memory_of: MemoryOf,
    train: pd.DataFrame,
    test: pd.DataFrame,
    count: int,
    random: np.random.Generator,
) -> Iterator[str]:
    unknown = random.choice(sorted({*train.category}), _UNKNOWN_INTENTS, replace=False)
    memory = memory_of(train[~train.category.isin(unknown)][:count])
    is_known = ~test.category.isin(unknown).to_numpy()
    yield f"| {memory.count():,} cases | known answered | unknown answered | answers right |"
    yield "|---|---|---|---|"
    for stage in ("before learning", "after learning"):
        if stage == "after learning":
            memory.train("solutions")
        found = memory.retrieve_many(test[["text"]], 1, max_novelty=_MAX_NOVELTY)
        answers = np.array([hits[0].case["category"] if hits else "" for hits in found])
        is_answered, is_right = answers != "", answers == test.category.to_numpy()
        shares = is_answered[is_known], is_answered[~is_known], is_right[is_answered & is_known]
        yield f"| {stage} | {' | '.join(f'{each.mean():.1%}' for each in shares)} |"


def _outcomes(
    memory_of: MemoryOf,
    train: pd.DataFrame,
    test: pd.DataFrame,
    count: int,
    random: np.random.Generator,
) -> Iterator[str]:
    """The rest of the training set are the problems that are reported on, and not the test set."""
    stored, problems = train[:count].assign(id=range(count)), train[count:]
    is_wrong, intents = random.random(count) < _WRONG_SOLUTIONS, np.unique(train.category)
    others = [random.choice(intents[intents != own]) for own in stored.category]
    memory = memory_of(stored.assign(category=np.where(is_wrong, others, stored.category)))
    truths = stored.category.to_numpy()

    def firsts(cases: likewise.CaseBase) -> list[likewise.Hit]:
        return [hits[0] for hits in cases.retrieve_many(test[["text"]], 1)]

    def accuracy(hits: list[likewise.Hit]) -> float:
        return float(np.mean([hit.case["category"] for hit in hits] == test.category.to_numpy()))

    before = firsts(memory)
    clean = np.mean(truths[[int(hit.id) for hit in before]] == test.category)
    harmed = accuracy(before)
    yield f"\nTop-1 accuracy is {clean:.3f} with right solutions, and {harmed:.3f} with some wrong."
    yield "\n| outcomes | number | top-1 | loss regained | first hits changed | suspects wrong |"
    yield "|---|---|---|---|---|---|"
    for title, sources, noise in (
        ("one source", 1, _WRONG_OUTCOMES),
        ("20 sources", 20, _WRONG_OUTCOMES),
        ("random", 20, 0.5),
    ):
        profile = memory.profile(title.replace(" ", "-"))
        for start in range(0, len(problems), _QUERIES_A_ROUND):
            some = problems[start : start + _QUERIES_A_ROUND]
            profile.feedback([*_reports(profile, some, sources, noise, random)])
        profile.train()
        after = firsts(profile)
        changed = np.mean([old.id != new.id for old, new in zip(before, after, strict=True)])
        listed = [is_wrong[int(each.id)] for each in profile.suspects(count) if each.tried]
        regained = (accuracy(after) - harmed) / (clean - harmed)
        yield (
            f"| {title} | {len(profile.list_feedback()):,} | {accuracy(after):.3f} "
            f"| {regained:.0%} | {changed:.1%} | {sum(listed)} of {len(listed)} |"
        )


def _reports(
    memory: likewise.CaseBase,
    problems: pd.DataFrame,
    sources: int,
    noise: float,
    random: np.random.Generator,
) -> Iterator[likewise.Outcome]:
    """An agent tries the hits in turn until one seems to help, and misjudges a share of them."""
    found = memory.retrieve_many(problems[["text"]], _TRIES)
    for text, intent, hits in zip(problems.text, problems.category, found, strict=True):
        source = f"agent-{random.integers(sources)}"
        for hit in hits:
            helped = (hit.case["category"] == intent) != (random.random() < noise)
            yield likewise.Outcome({"text": text}, hit.id, helped, source=source)
            if helped:
                break


if __name__ == "__main__":
    main()
