"""Tiny embedding models in ONNX form, whose every token has one fixed vector."""

import json

import numpy as np
import onnx
from onnx import numpy_helper, parser

WORDS = ["?", "query", ":", *(f"w{number}" for number in range(200))]
TABLE = np.random.default_rng(0).normal(size=(len(WORDS), 8)).astype(np.float32)

_QUICK = "states = Gather(table, input_ids)"
# The product depends on the input, so it cannot be folded away. It adds nothing.
_SLOW = """
    plain = Gather(table, input_ids)
    seed = ReduceMax<keepdims = 0>(plain)
    square = Mul(zeros, seed)
    product = MatMul(square, square)
    nothing = ReduceMax<keepdims = 0>(product)
    states = Add(plain, nothing)
"""


def write_model(folder, files=None, table=TABLE, slow=False):
    """`files` are its other files, each as text or as what its JSON holds."""
    model = parser.parse_model(
        '<ir_version: 8, opset_import: ["" : 17]> '
        f"tiny (int64[1, N] input_ids) => (float[1, N, 8] states) {{{_SLOW if slow else _QUICK}}}"
    )
    arrays = {"table": table} | ({"zeros": np.zeros((1000, 1000), np.float32)} if slow else {})
    model.graph.initializer.extend(numpy_helper.from_array(a, name) for name, a in arrays.items())
    folder.mkdir(parents=True, exist_ok=True)
    onnx.save(model, folder / "model.onnx")
    vocabulary = {word: number for number, word in enumerate(WORDS)}
    tokenizer = {
        "version": "1.0",
        "pre_tokenizer": {"type": "Whitespace"},
        "model": {"type": "WordLevel", "vocab": vocabulary, "unk_token": "?"},
    }
    for place, content in ({"tokenizer.json": tokenizer} | (files or {})).items():
        (folder / place).parent.mkdir(exist_ok=True)
        (folder / place).write_text(content if isinstance(content, str) else json.dumps(content))


def pooled_by(mode, *more_modules):
    """The files in which Sentence Transformers notes a model's pooling."""
    modules = ["Transformer", "Pooling", *more_modules]
    return {
        "modules.json": [{"type": f"sentence_transformers.models.{each}"} for each in modules],
        "1_Pooling/config.json": {"pooling_mode_mean_tokens": False, f"pooling_mode_{mode}": True},
    }


def states(text):
    return TABLE[[WORDS.index(word) for word in text.split()]]


def random_texts(count, seed=0):
    chosen = np.random.default_rng(seed).choice(WORDS[3:], (count, 6))
    return [" ".join(words) for words in chosen]
