"""Embeddings are made as their model says, once, and are stored."""

import re

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import likewise
from likewise._server_process import ServerProcess
from likewise_server.service.admin.restoring import restore
from support.embedding_models import TABLE, pooled_by, random_texts, states, write_model
from support.hub import hub
from support.waiting import eventually
from support.web import metric

PROMPTS = "config_sentence_transformers.json"
TOKENIZER = "tokenizer_config.json"
MODELS = {
    "plain": {},
    "first": pooled_by("cls_token"),
    "most": pooled_by("max_tokens", "Normalize"),
    "last": pooled_by("lasttoken"),
    "copy": {"README.md": "---\nbase_model: first\n---"},
    "short": pooled_by("mean_tokens") | {"sentence_bert_config.json": {"max_seq_length": 4}},
    "saved-by-6": {"sentence_bert_config.json": {}, TOKENIZER: {"model_max_length": 4}},
    "few-positions": {
        TOKENIZER: {"model_max_length": 1e30},
        "config.json": {"max_position_embeddings": 5},
    },
    "long": {TOKENIZER: {"model_max_length": 8192}},
    "unlimited": {TOKENIZER: {"model_max_length": 1e30}},
    "tiny-e5": {},
    "prompted": {PROMPTS: {"prompts": {"a": "w7 "}, "default_prompt_name": "a"}},
    "tasks": {PROMPTS: {"prompts": {"query": "w1 ", "document": "w2 "}}},
    "dense": pooled_by("mean_tokens", "Dense"),
    "weighted": pooled_by("weightedmean_tokens"),
}


def mean(text):
    return states(text).mean(axis=0)


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    for name, files in MODELS.items():
        write_model(folder / name, files)
    write_model(folder / "slow", slow=True)
    write_model(folder / "broken", {"model.onnx": "not a model"})
    return folder


@pytest.fixture(scope="module")
def server(new_store, models):
    arguments = ["--lazy-trainer", f"--models={models}", "--allow-model=Xenova/*"]
    server = ServerProcess(new_store(), models / "log", arguments)
    yield server
    server.stop()


@pytest.fixture(scope="module")
def client(server):
    with likewise.connect(server.address) as client:
        yield client


def create(client, name, texts, model="plain", **parameters):
    meaning = {"attribute": "text", "kind": "embedding", "model": model, **parameters}
    rows = {"id": range(len(texts)), "text": texts}
    return client.create(name, rows, {"measures": {"text": "tfidf", "meaning": meaning}})


def meanings(cases, *query, **options):
    hits = cases.retrieve(*query, weights={"meaning": 1}, k=5, **options)
    return {int(hit.id): hit.distance for hit in hits}


def nearest(texts, query, embed=mean):
    distances = cdist([embed(query)], [*map(embed, texts)], "cosine")[0]
    return pytest.approx({int(row): distances[row] for row in distances.argsort()[:5]}, abs=1e-5)


@pytest.mark.parametrize(
    ("model", "stated", "embed"),
    [
        ("plain", {}, mean),
        ("first", {}, lambda text: states(text)[0]),
        ("most", {}, lambda text: states(text).max(axis=0)),
        ("last", {}, lambda text: states(text)[-1]),
        ("copy", {}, lambda text: states(text)[0]),
        ("short", {}, lambda text: states(text)[:4].mean(axis=0)),
        ("saved-by-6", {}, lambda text: states(text)[:4].mean(axis=0)),
        ("few-positions", {}, lambda text: states(text)[:5].mean(axis=0)),
        ("tiny-e5", {}, lambda text: mean(f"query : {text}")),
        ("prompted", {}, lambda text: mean(f"w7 {text}")),
        ("tasks", {"prefix": "w1 "}, lambda text: mean(f"w1 {text}")),
        ("weighted", {"pooling": "mean", "max_tokens": 5}, lambda t: states(t)[:5].mean(axis=0)),
    ],
)
def test_a_model_is_run_as_its_files_say(client, name, model, stated, embed):
    *texts, query = random_texts(9)
    cases = create(client, name, texts, model, **stated)
    assert meanings(cases, {"text": query}) == nearest(texts, query, embed)


@pytest.mark.parametrize(
    ("model", "stated", "complaint"),
    [
        ("tasks", {}, "expects a prefix that depends on the task"),
        ("dense", {}, "has the layer .Dense"),
        ("weighted", {}, "pools in a way that Likewise lacks"),
        ("broken", {}, "cannot be run"),
        ("plain", {"revision": "v2"}, "the measure needs .v2"),
        ("someone/else", {}, "may not fetch .* allows .Xenova/"),
    ],
)
def test_a_model_that_cannot_be_followed_is_refused(client, name, model, stated, complaint):
    with pytest.raises(likewise.FailedPrecondition, match=complaint):
        create(client, name, ["w1 w2"], model, **stated)
    assert name not in client


@pytest.mark.parametrize(("model", "limit"), [("long", 512), ("unlimited", 256), ("plain", 256)])
def test_a_long_text_is_cut_at_the_model_s_limit(client, name, model, limit):
    texts, query = random_texts(9), " ".join(random_texts(100, seed=1))
    expected = nearest(texts, query, lambda text: states(text)[:limit].mean(axis=0))
    assert meanings(create(client, name, texts, model), {"text": query}) == expected


def test_a_branch_is_followed_to_where_it_is_when_it_is_stated(tmp_path, monkeypatch):
    texts, first, second = random_texts(9), "1" * 40, "2" * 40
    write_model(tmp_path / "hub" / first)
    stated = {"model": "some/model", "revision": "main", "pooling": "mean"}
    with hub(tmp_path / "hub") as url:
        monkeypatch.setenv("HF_ENDPOINT", url)
        monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("HF_HUB_OFFLINE", "0")
        with likewise.testing.server() as client:
            old = create(client, "old", texts, **stated)
            write_model(tmp_path / "hub" / second, table=TABLE + 1)
            new = create(client, "new", texts, **stated)
            old.refit()
            for cases, commit, shift in [(old, first, 0), (new, second, 1)]:
                assert cases.wait_for_embeddings().embeddings["meaning"].revision == commit
                expected = nearest(texts, "w1", lambda text, shift=shift: mean(text) + shift)
                assert meanings(cases, {"text": "w1"}) == expected


def test_a_store_is_opened_with_its_folder_of_models(tmp_path):
    write_model(tmp_path / "models" / "own", table=TABLE + 2)
    texts, models = random_texts(600), tmp_path / "models"
    expected = nearest(texts, "w1", lambda text: mean(text) + 2)
    with likewise.testing.server(models=models) as client:
        create(client, "notes", texts, "own").wait_for_embeddings()
        client.backup(tmp_path / "backup")
    restore(tmp_path / "backup", tmp_path / "data")
    with likewise.open(tmp_path / "data", models=models) as client:
        assert meanings(client["notes"], {"text": "w1"}) == expected
        marked = [f"w{n % 2} w{n % 2} {text}" for n, text in enumerate(random_texts(800))]
        rows = {"text": marked, "even": [True, False] * 400}
        schema = {"solution": "even", "measures": {"text": {"kind": "embedding", "model": "own"}}}
        assert "a map inside" in client.create("solved", rows, schema).train("solutions").reason
    with pytest.raises(likewise.InvalidArgument, match="a folder that exists"):
        likewise.open(models=tmp_path / "absent")


def test_a_query_says_at_once_how_far_the_embeddings_are(server, client, name):
    texts = random_texts(5000)
    cases = create(client, name, texts, "slow")
    with pytest.raises(likewise.FailedPrecondition, match=r"[\d,]+ of 5,000 texts \(\d+%\)"):
        cases.retrieve({"text": "w1"}, timeout=5)
    assert cases.retrieve({"text": texts[7]}, weights={"text": 1})[0].id == "7"
    with pytest.raises(likewise.DeadlineExceeded, match="of 5,000 texts are embedded"):
        cases.wait_for_embeddings(timeout=0.1)
    assert eventually(lambda: cases.info().embeddings["meaning"].done) < 5000
    assert 0 < metric(server, f'texts_to_embed{{case_base="{name}"}}') < 5000
    client.drop(name)


def test_a_small_write_is_found_at_once(client, name):
    texts = random_texts(1500)
    cases = create(client, name, texts[:1490])
    assert cases.wait_for_embeddings().embeddings["meaning"].done == 1490
    for row in range(1490, 1500):
        cases.upsert([{"id": row, "text": texts[row]}])
        assert meanings(cases, {"text": texts[row]}) == nearest(texts[: row + 1], texts[row])


def test_embeddings_reach_a_restart_and_a_backup(start_server, models, new_store, tmp_path):
    texts, server = random_texts(1200), start_server(None, "--models", models)
    cases = create(server.client, "notes", texts)
    cases.wait_for_embeddings()
    cases.refit()
    before = meanings(cases, like=3)
    server.client.backup(tmp_path / "backup")
    server.kill()
    restore(tmp_path / "backup", restored := new_store())
    for store in (server.data, restored):  # without the model, which could make them again
        cases = start_server(store, "--allow-model", "none").client["notes"]
        assert meanings(cases, like=3) == before
    cases.upsert({"text": random_texts(700, seed=1)})
    with pytest.raises(likewise.FailedPrecondition, match="may not fetch"):
        cases.wait_for_embeddings(timeout=30)
    with pytest.raises(likewise.FailedPrecondition, match=r"1,200 of 1,900 .* may not fetch"):
        meanings(cases, like=3)


def test_workers_share_their_embeddings(start_server, models):
    texts, server = random_texts(1200), start_server(None, "--models", models, "--workers", 2)
    create(server.client, "notes", texts).wait_for_embeddings()
    for _ in range(6):
        with likewise.connect(server.address) as client:
            assert meanings(client["notes"], {"text": "w1 w2"}) == nearest(texts, "w1 w2")


def test_a_model_whose_files_have_changed_is_not_mixed_with_the_old(start_server, tmp_path):
    write_model(tmp_path / "plain")
    texts, server = random_texts(9), start_server(None, "--models", tmp_path)
    pinned = create(server.client, "notes", texts).wait_for_embeddings().embeddings["meaning"]
    server.stop()
    write_model(tmp_path / "plain", table=TABLE + 1)
    cases = start_server(None, "--models", tmp_path).client["notes"]
    with pytest.raises(likewise.FailedPrecondition, match=pinned.revision[:20]) as refusal:
        meanings(cases, {"text": "w1"})
    [revision] = re.findall(r"has the revision (\w+)", str(refusal.value))
    cases.update_schema({"measures": {"meaning": {"revision": revision}}})
    assert meanings(cases, {"text": "w1"}) == nearest(texts, "w1", lambda text: mean(text) + 1)


@pytest.mark.sqlite_only
def test_an_erased_text_s_embedding_leaves_the_disk(server, client, name):
    def is_on_disk(word):
        held = b"".join(file.read_bytes() for file in server.data.glob("likewise.db*"))
        return np.float32(states(word)[0]).tobytes() in held

    cases = create(client, name, ["w150", "w151"], max_tokens=9, prefix=" ")
    cases.wait_for_embeddings()
    assert is_on_disk("w150")
    cases.delete([0], erase=True)
    eventually(lambda: not is_on_disk("w150"), seconds=20)
    assert is_on_disk("w151")


def test_embed_adds_the_measure_beside_the_one_on_words(command, client, name, tmp_path):
    texts = random_texts(600)
    (tmp_path / "notes.csv").write_text("\n".join(["Body", *texts]))
    command(f"import notes.csv --name {name} --embed body --embed-model plain")
    command(f"import notes.csv --name {name}-later")
    command(f"import notes.csv --name {name}-later --embed body --embed-model plain")
    for cases in (client[name], client[f"{name}-later"]):
        kinds = {title: measure["kind"] for title, measure in cases.schema()["measures"].items()}
        assert sorted(kinds.values()) == ["embedding", "tfidf"]
        assert [each.done for each in cases.info().embeddings.values()] == [600]
    assert "Did you mean" in command("import notes.csv --name typo --embed bdy", 1).err


def test_embed_keeps_a_measure_on_words_that_the_schema_names(command, client, name, tmp_path):
    (tmp_path / "notes.csv").write_text("\n".join(["body", *random_texts(9)]))
    (tmp_path / "notes.yaml").write_text("measures: {words: {attribute: body, kind: bm25}}")
    command(f"import notes.csv --name {name} --schema notes.yaml --embed body --embed-model plain")
    assert [*client[name].schema()["measures"]] == ["words", "body_meaning"]


def test_a_model_that_is_brought_back_gets_its_embeddings(client, name):
    texts = random_texts(900, seed=7)
    cases = create(client, name, texts[:100], max_tokens=20)
    cases.update_schema({"measures": {"meaning": None}})
    cases.upsert({"id": range(100, 900), "text": texts[100:]})
    with pytest.raises(likewise.FailedPrecondition, match="If a live model has that measure"):
        cases.retrieve(like=1, model=1)
    cases.activate(1)
    assert cases.wait_for_embeddings().embeddings["meaning"].done == 900
    assert meanings(cases, {"text": "w1"}) == nearest(texts, "w1")


def test_an_exported_map_pins_its_model_in_the_open(command, client, name, tmp_path):
    rows = [(f"w{n % 2} w{n % 2} {text}", n % 2 == 0) for n, text in enumerate(random_texts(800))]
    schema = {"solution": "even", "measures": {"text": {"kind": "embedding", "model": "plain"}}}
    table = [{"text": text, "even": even} for text, even in rows]
    cases = client.create(name, table, schema)  # `train` waits for its embeddings
    assert "a map inside" in cases.train("solutions").reason
    command(f"export {name} notes.csv")
    command(f"models {name} --export taught.yaml")
    command(f"import notes.csv --name {name}-copy --schema taught.yaml")
    copy = client[f"{name}-copy"]
    assert copy.retrieve(like=1)[:] == cases.retrieve(like=1)[:]
    with pytest.raises(likewise.FailedPrecondition, match=r"the measure needs .v2"):
        copy.update_schema({"measures": {"text": {"revision": "v2"}}})
