"""Dates every row of a Parquet data set with Ray Data, on one machine or on a cluster.

    pip install ".[ray]"
    python examples/date_with_ray.py archive.parquet dated/ --workers 8

The input needs the columns `id` and `text`. The output has `id`, the columns of
`temporal-fast date`, and `error`, which is null unless the record could not be dated.
"""

import argparse

import pyarrow as pa
import ray

from temporal_fast import AD3, InputError


class Dater:
    """Ray makes one of these in each worker, so a worker loads the model once."""

    def __init__(self, model: str | None = None) -> None:
        self.model = AD3.from_pretrained(model)
        self.schema = self.model.predict([]).to_arrow().schema

    def __call__(self, batch: pa.Table) -> pa.Table:
        return self.date(batch)

    def date(self, batch: pa.Table) -> pa.Table:
        """Apart from `__call__`, which Ray wraps so that it would deadlock if it called itself."""
        try:
            texts = batch["text"].cast(pa.large_string()).to_pylist()
            if not all(text and text.strip() for text in texts):
                raise InputError("the text is empty")
            rows, error = self.model.predict(texts).to_arrow(), None
        except (ValueError, MemoryError, RuntimeError) as fault:
            if len(batch) > 1:  # Halve the batch until the bad record is alone.
                middle = len(batch) // 2
                return pa.concat_tables([self.date(batch[:middle]), self.date(batch[middle:])])
            rows, error = pa.Table.from_pylist([{}], self.schema), str(fault)
        rows = rows.drop_columns("id").add_column(0, "id", batch["id"])
        return rows.append_column("error", pa.array([error] * len(rows), pa.string()))


def date(source: str, output: str, workers: int, model: str | None = None) -> None:
    ray.data.read_parquet(source).select_columns(["id", "text"]).map_batches(
        Dater,
        fn_constructor_args=[model],
        batch_format="pyarrow",
        batch_size=256,
        compute=ray.data.ActorPoolStrategy(size=workers),
        num_cpus=1,
    ).write_parquet(output, mode=ray.data.SaveMode.ERROR)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Dates Parquet files with Ray Data.")
    parser.add_argument("source", help="a Parquet file, or a folder of them")
    parser.add_argument("output", help="a new folder for the results")
    parser.add_argument("--workers", type=int, default=2, help="leave Ray a core for reading")
    parser.add_argument("--model", help="another dater than the default")
    date(**vars(parser.parse_args()))
