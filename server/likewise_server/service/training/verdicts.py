"""Words the verdicts on learning once, for every front end."""

from likewise_server.engine.state import CaseBase, Version
from likewise_server.errors import listing
from likewise_server.learning.screening import may_be_random
from likewise_server.learning.validation import FEWEST_TO_JUDGE, Gain
from likewise_server.service.training.sources import Sources

_SETTLED, _NEARLY_SETTLED = 0.9, 0.8
_NEAR_TIES = 0.7

ON_SPLITS = {
    "time": "The latest cases were held out, and predicted from earlier ones.",
    "group": "Cases that repeat, or are about one thing, were held out together.",
    "random": (
        "The cases were held out at random. If new ones will be later, or about other things than "
        "these, state the schema's time or group."
    ),
}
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
    sentence = _SENTENCES[word].format(number=version.number, it=it)
    if word != "nothing" and version.score is not None and version.score < _NEAR_TIES:
        sentence += (
            " A low score is no failure if Likewise chose the questions, since those are near-ties."
        )
    return word, sentence


def on_progress(base: CaseBase, settled: float, answer_count: int) -> tuple[bool, str]:
    """Whether there are enough answers, and advice on whether to go on."""
    if len(base.fit.measures) < 2:
        return True, "Only one thing is compared, so no answer can move its weight."
    if answer_count < FEWEST_TO_JUDGE:
        return False, f"Go on: it takes {FEWEST_TO_JUDGE} answers to tell."
    if settled < _NEARLY_SETTLED:
        return False, f"Go on until it stays at {_SETTLED:.0%} or more."
    if settled < _SETTLED:
        return False, f"Nearly there: stop when it stays at {_SETTLED:.0%}."
    return True, "If it stays here, you can stop."


def on_sources(sources: Sources) -> str:
    names = [source.name for source in sources.each if source.discounted]
    return f"Discounted, as chance or contrary to the others: {listing(names)}." if names else ""
