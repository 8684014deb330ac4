"""Whether feedback has helped a model, as a word and as a sentence."""

from likewise_server.engine.state import CaseBase, Version
from likewise_server.errors import listing
from likewise_server.learning.screening import may_be_random
from likewise_server.learning.validation import FEWEST_TO_JUDGE, Gain
from likewise_server.service.training.sources import Sources

_SENTENCES = {
    "untrained": "Model {number} has learned from no feedback.",
    "nothing": "Nothing was learned from the feedback: so far it could well be chance.",
    "unscored": "It is too early to say whether feedback helped: a score needs "
    f'{FEWEST_TO_JUDGE} answers other than "same" and "skip".',
    "better": "{it} predicts answers better than the starting weights do.",
    "worse": "The starting weights predict these answers better than the learned ones do.",
    "unclear": "These answers show no clear difference from the starting weights.",
}


def on_feedback(base: CaseBase, version: Version) -> tuple[str, str]:
    gain = Gain(*version.gain or (0, 0, 0))
    if not version.feedback_count:
        word = "untrained"
    elif may_be_random(version.evidence) and version.feedback_count >= FEWEST_TO_JUDGE:
        word = "nothing"
    elif version.score is None:
        word = "unscored"
    else:
        word = "better" if gain.clearly_better else "worse" if gain.clearly_worse else "unclear"
    # If the schema has a solution, only the error of the predictions can say whether learning
    # helped. So the sentence about feedback does not claim that.
    it = "It" if base.schema.solution else "Learning helped: it"
    return word, _SENTENCES[word].format(number=version.number, it=it)


def on_sources(sources: Sources) -> str:
    names = [source.name for source in sources.each if source.discounted]
    return f"Discounted, as chance or contrary to the others: {listing(names)}." if names else ""
