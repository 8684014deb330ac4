"""The background task that embeds the cases' texts, and stores the results in the log."""

import time
from dataclasses import replace

import numpy as np

from likewise_server.embeddings import encoders, stored
from likewise_server.engine import records
from likewise_server.engine.journal import Change, Journal
from likewise_server.engine.state import CaseBase, State
from likewise_server.errors import FailedPrecondition, ResourceExhausted
from likewise_server.measures.embeddings import Embedding
from likewise_server.runtime import log
from likewise_server.search.index import embedded

_TURN_SECONDS = 2  # A turn ends with a commit, so a crash loses at most this much work.
_MOST_TEXTS = 4096  # the most texts in one record
_AWAITED_SECONDS = 0.5
_LOCKED_SECONDS, _FAILED_SECONDS = 1, 15
# Unused embeddings are freed once they outnumber the needed embeddings by more than this.
_SPARE = 1000


def load_models(base: CaseBase) -> None:
    """Starts loading the embedding models in other threads, before a query needs them."""
    for measure in base.live_embeddings.values():
        encoders.preload(measure.model, measure.recipe.revision)


def take_turn(journal: Journal, uid: str) -> float | None:
    """Embeds texts for one turn. Returns the seconds until the next turn is due, or None."""
    if not (base := journal.state.by_uid.get(uid)):
        return None
    load_models(base)
    _free_unused(journal, base)
    if not _next_texts(base, 1):
        return None
    with journal.store.lock(f"embedding {uid}") as is_ours:
        if not is_ours:
            return _LOCKED_SECONDS  # another process has the lock, but may die before it is done
        base = journal.catch_up().by_uid.get(uid)  # another process may just have embedded them
        if not base or not (work := _next_texts(base, _MOST_TEXTS)):
            return None
        measure, texts = work
        try:
            _store(journal, base, _embedded(measure, texts))
        except (FailedPrecondition, ResourceExhausted) as error:
            log.error("cannot embed", case_base=base.name, reason=str(error))
            stored.obstacles[measure.recipe] = str(error)
            return _FAILED_SECONDS
        stored.obstacles.pop(measure.recipe, None)
    return 0


def await_progress(journal: Journal, name: str) -> None:
    """Waits briefly for missing embeddings. Raises an error if embedding is failing."""
    state = journal.state
    for recipe, (done, total) in state.case_base(name).embedding_progress.values():
        if done < total:
            if obstacle := stored.obstacles.get(recipe):
                raise FailedPrecondition(obstacle)
            journal.wait(state.head, _AWAITED_SECONDS)
            return


def _next_texts(base: CaseBase, most: int) -> tuple[Embedding, list[str]] | None:
    for measure in base.live_embeddings.values():
        if texts := embedded.unstored(base.cases, measure, most):
            return measure, texts
    return None


def _embedded(measure: Embedding, texts: list[str]) -> stored.Run:
    """Embeds as many of the texts as fit into one turn."""
    end, digests, vectors = time.monotonic() + _TURN_SECONDS, [], []
    for text in texts:
        vectors.append(encoders.embed(measure.recipe, text))
        digests.append(stored.digest(text.encode()))
        if time.monotonic() > end:
            break
    return stored.Run(measure.recipe, b"".join(digests), np.array(vectors))


def _store(journal: Journal, before: CaseBase, run: stored.Run) -> None:
    record = records.embedded(before, run)

    def decide(state: State) -> Change:
        base = state.by_uid.get(before.uid)
        # After an erasure, drop the embeddings, since one may be that of an erased text.
        is_valid = base and base.erased_at == before.erased_at
        return Change([record], staged=staged) if is_valid else Change()

    with journal.store.staged(record.arrays) as staged:
        journal.commit(before.name, None, decide)


def _free_unused(journal: Journal, base: CaseBase) -> None:
    """Frees the embeddings that no case needs from memory. A checkpoint drops them from disk."""
    held, measures = base.cases.embeddings, embedded.embeddings_among(base.measures_in_use())
    wanted = len({(measure.recipe, measure.attributes) for measure in measures}) * base.cases.count
    if sum(len(run) for runs in held.values() for run in runs) > 2 * wanted + _SPARE:
        kept = {r: [run] for r, run in embedded.of_live_cases(base.cases, measures).items()}
        journal.rearrange(
            base.uid,
            lambda cases: replace(cases, embeddings=kept) if cases.embeddings is held else cases,
        )
