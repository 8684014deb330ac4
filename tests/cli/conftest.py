"""What the tests of the commands share."""

import pytest

from support.cars import CARS


@pytest.fixture
def cars(run, client, name, tmp_path):
    (tmp_path / "cars.csv").write_text(CARS)
    assert "4 cases" in run(f"import cars.csv --name {name} --id vin --solution repair")
    return client[name]
