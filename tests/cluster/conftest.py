import duckdb
import numpy as np
import pytest
from scipy import sparse


@pytest.fixture
def ratings():
    """Of low rank, with uneven rows and a row and a column at each end."""
    random = np.random.default_rng(0)
    model = random.random((60, 3)) @ random.random((3, 25)) + 0.1 * random.random((60, 25))
    return sparse.coo_array(model * (random.random(model.shape) < np.linspace(1, 0.4, 60)[:, None]))


@pytest.fixture
def folder(tmp_path):
    """Writes a matrix, or columns, as three Parquet files in which the rows are shuffled."""

    def write(table, name="parts"):
        if sparse.issparse(table):
            table = {"user": table.row, "item": table.col, "rating": table.data}
        (path := tmp_path / name).mkdir()
        order = np.random.default_rng(0).permutation(len(next(iter(table.values()))))
        for number, rows in enumerate(np.array_split(order, 3)):
            with duckdb.connect() as database:
                database.register("part", {key: column[rows] for key, column in table.items()})
                database.table("part").write_parquet(str(path / f"{number}.parquet"))
        return path

    return write
