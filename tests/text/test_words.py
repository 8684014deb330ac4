"""Words are found in any script, and one text is one value however its accents are written."""

import unicodedata

import pytest

import likewise


def texts(client, name, values, **measure):
    schema = {"attributes": {"x": "text"}, "measures": {"x": measure}}
    return client.create(name, {"id": range(len(values)), "x": values}, schema)


def matches(cases, query):
    return [int(hit.id) for hit in cases.retrieve({"x": query}) if hit.distance < 1]


def apart(text):
    return unicodedata.normalize("NFD", text)


@pytest.mark.parametrize("kind", ["tfidf", "bm25", "jaccard"])
@pytest.mark.parametrize(
    ("query", "match", "other"),
    [
        ("काम", "काम बंद है", "कम बिजली"),
        ("密码", "用户忘记了密码", "屏幕一直是黑的"),
        ("パスワード", "パスワードを忘れました", "画面が暗いです"),
        ("รหัสผ่าน", "ลืมรหัสผ่านแล้ว", "หน้าจอมืด"),
        ("เครื่องพิมพ์", "เครื่องพิมพ์ไม่ทำงานตั้งแต่เช้า", "หน้าจอมืด"),
        ("전원", "전원이 안 켜져요", "화면이 어두워요"),
        ("budget", "Cannot open travel_budget_final.xlsx", "Cannot open budgets"),
        ("disk quota", "Job stops with ERR_DISK_QUOTA", "Job stops"),
        ("pointer", "A NullPointerException", "An appointer"),
        ("nullpointerexception", "A NullPointerException", "A null pointer"),
        ("C++", "Install the C++ compiler", "Install the C# or C compiler"),
        ("decode", "utf8Decode fails", "utf8 fails"),
        ("c#", "C#10 compiler", "C compiler"),
        ("c#", "Install the C# compiler", "Install the C++ or C compiler"),
        ("istanbul", "İstanbul ofisi", "Ankara ofisi"),
        ("ılık", "ILIK su", "soğuk su"),
        ("strasse", "Die STRAßE", "Der Weg"),
        (apart("café"), "café fermé", "cafe ouvert"),
        ("wifi", "\uff57\uff49\uff46\uff49 down", "cable down"),
        ("silbentrennung", "Silben\u00adtrennung", "Silben"),
        ("hadoop", "org.apache.hadoop échoue", "org.apache.spark échoue"),
    ],
)
def test_a_word_matches_itself_and_no_other(client, name, kind, query, match, other):
    assert matches(texts(client, name, [other, match], kind=kind), query) == [1]


@pytest.mark.parametrize("kind", ["tfidf", "bm25", "containment"])
@pytest.mark.parametrize(
    ("wording", "query", "text"),
    [
        ({"language": "en"}, "printers", "printer jammed"),
        ({"language": "de"}, "Rechnungen", "die Rechnung fehlt"),
        ({"language": "tr"}, "IŞIKLAR", "ışık yanmıyor"),
        ({"fold": True}, "ecran", "Écran noir"),
        ({"language": "es", "fold": True}, "camiones", "el camión"),
    ],
)
def test_stems_and_accents_count_as_one_on_request(client, name, kind, wording, query, text):
    assert matches(texts(client, name, ["other", text], kind=kind, **wording), query) == [1]
    assert matches(texts(client, f"{name}-plain", ["other", text], kind=kind), query) == []


def test_an_unknown_language_is_refused(client, name):
    with pytest.raises(likewise.InvalidArgument, match="no stemmer has that code"):
        texts(client, name, ["a"], kind="bm25", language="elvish")


def test_composed_and_decomposed_accents_are_one_value(client, name):
    rows = [
        {"id": "a", "town": "Köln", "tags": ["grün"]},
        {"id": "b", "town": apart("Köln"), "tags": [apart("grün")]},
        {"id": "c", "town": "Koln", "tags": ["grun"]},
    ]
    cases = client.create(name, rows)
    for spelled in (str, apart):
        hits = cases.retrieve({"town": spelled("Köln"), "tags": [spelled("grün")]})
        assert [hit.distance for hit in hits] == [0, 0, 1]
        for where in [
            {"town": spelled("Köln")},
            {"town": {"$in": [spelled("Köln")]}},
            {"town": {"$contains": spelled("öl")}},
            {"tags": {"$contains": spelled("grün")}},
        ]:
            assert [case["id"] for case in cases.scan(where=where)] == ["a", "b"]
    assert cases.count(where={"town": {"$contains": "Ko"}}) == 1
    assert list(cases.scan()) == rows
    assert len(cases.describe()["town"].common) == 2


def test_icontains_is_contains_in_any_letter_case(client, name):
    rows = [
        {"id": "a", "note": "Die STRAßE nach İzmir", "tags": ["VPN"]},
        {"id": "b", "note": "Ein Weg", "tags": ["vpn client"]},
        {"id": "c"},
    ]
    cases = client.create(name, rows)
    for attribute, part in [("note", "strasse"), ("note", "IZMIR"), ("tags", "Vpn")]:
        assert cases.count(where={attribute: {"$contains": part}}) == 0
        assert [case["id"] for case in cases.scan(where={attribute: {"$icontains": part}})] == ["a"]


def test_measures_with_other_tokens_keep_their_own_index(client, name):
    measures = {
        "pairs": {"attribute": "x", "kind": "ngram", "n": 2},
        "folded": {"attribute": "x", "kind": "ngram", "n": 2, "fold": True},
        "words": {"attribute": "x", "kind": "jaccard"},
    }
    schema = {"attributes": {"x": "text"}, "measures": measures}
    cases = client.create(name, {"x": ["été", *map(str, range(300))]}, schema)
    [hit] = cases.retrieve({"x": "éte"}, k=1, explain=True)
    assert [part.distance for part in hit.explanation] == pytest.approx([2 / 3, 0, 1])
