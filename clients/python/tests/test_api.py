from pathlib import Path

import etastream


def test_the_names_are_as_listed():
    names = []
    for name in etastream.__all__:
        value = getattr(etastream, name)
        members = {*vars(value), *getattr(value, "__annotations__", ())} if isinstance(value, type) else ()
        names += [name, *(f"{name}.{member}" for member in sorted(members) if not member.startswith("_"))]
    assert names == (Path(__file__).parents[3] / "api" / "python.txt").read_text().split()
