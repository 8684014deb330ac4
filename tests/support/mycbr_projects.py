"""Writes small myCBR projects."""

import zipfile

HEAD = '<?xml version="1.0" encoding="ISO-8859-1"?>\n<Project name="p">'


def desc(name, kind, function="", more=""):
    return f'<desc name="{name}" type="{kind}" {more}>{function}</desc>'


def number(function, name="x"):
    return desc(name, "Integer", function, 'min="0" max="100"')


def sides(below, low, above, high, mode="DIFFERENCE"):
    shapes = f'ltype="{below}" lparam="{low}" rtype="{above}" rparam="{high}"'
    return f'<fct name="f" type="Integer" {shapes} mode="{mode}"/>'


def amalgam(weights, kind="WEIGHTED_SUM"):
    entries = "".join(
        f'<entry name="{name}" active="{str(weight > 0).lower()}" fct="f" weight="{abs(weight)}"/>'
        for name, weight in weights.items()
    )
    return f'<amalgam name="all" type="{kind}" active="true">{entries}</amalgam>'


def instances(cases, concept="Car"):
    rows = (
        f'\n<instance id="{key}">'
        + "".join(f'<att name="{name}" value="{value}"/>' for name, value in case.items())
        + "</instance>"
        for key, case in cases.items()
    )
    return f'<instances name="{concept}">{"".join(rows)}</instances>'


def base(name, ids):
    return f'<cb name="{name}">' + "".join(f'<case name="{key}"/>' for key in ids) + "</cb>"


def write(concept, cases, path="p.prj", others=None):
    if isinstance(cases, dict):
        cases = instances(cases) + base("all", cases)
    members = {
        "p.myCBR": f'{HEAD}<model><concept name="Car">{concept}</concept></model></Project>',
        "p.myCB": f"{HEAD}{cases}</Project>",
    }
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for member, text in (members | (others or {})).items():
            archive.writestr(member, text.encode("latin-1"))


LINEAR = sides("POLYNOMIAL_WITH", 1, "POLYNOMIAL_WITH", 1)
TABLE = """<fct name="f" type="Symbol" symm="false">
<qsym name="grün"><csym name="blau" sim="0.7"/></qsym><qsym name="blau"/></fct>"""
CARS = (
    number(LINEAR, "price")
    + desc("paint", "Symbol", TABLE)
    + number(LINEAR, "code")
    + amalgam({"price": 3, "paint": 1, "code": -5})
)
TWO = {
    "a": {"price": 10, "paint": "grün", "code": 1},
    "b": {"price": 50, "paint": "blau", "code": 9},
}
