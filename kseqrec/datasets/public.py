"""Public datasets by name, through tensorflow-datasets."""

import contextlib
import sys
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from kseqrec.data import EventLog
from kseqrec.datasets.demo import load_demo
from kseqrec.io import read_events
from kseqrec.io.tf_frames import frame_of_dataset

_MOVIELENS = [f"movielens-{size}" for size in ("100k", "1m", "20m", "25m", "latest-small")]
NAMES = ("demo", "beauty", "sports", "lastfm", *_MOVIELENS)


def load(name: str, local_copy: str | PathLike[str] | None = None, **options: Any) -> EventLog:
    """Load a public dataset by name. It is downloaded and prepared only once.

    Args:
        name: "beauty", "sports" or "lastfm" from the S3-Rec paper (Zhou et al., 2020);
            "movielens-100k", "-1m", "-20m", "-25m" or "-latest-small"; or "demo".
        local_copy: A folder with the original files, such as Beauty.txt or ml-1m.zip, to use in
            place of a download. They are checked against the same checksums.
        **options: Options of `read_events`, such as filters.

    Returns:
        An `EventLog` whose catalogue has the items' attributes.

    Examples:
        >>> load("demo").has_dates
        True
    """
    if (name := name.lower()) not in NAMES:
        raise ValueError(f"There is no public set {name!r}. The sets are {', '.join(NAMES)}.")
    if "items" in options:
        raise ValueError("A public set brings its own items; leave out `items=`.")
    if name == "demo":
        return load_demo(**options)
    if local_copy is not None and not Path(local_copy).is_dir():
        raise NotADirectoryError(f"`local_copy={str(local_copy)!r}` must be a folder.")
    tables = _movielens if name in _MOVIELENS else _s3rec
    events, items, usual = tables(name, local_copy)
    return read_events(events, items, **{**usual, **options})


def _s3rec(name: str, local_copy: Any) -> tuple[pd.DataFrame, pd.DataFrame, dict[str, Any]]:
    from kseqrec.datasets.s3rec_builder import S3recBenchmarks

    users = frame_of_dataset(_prepared(S3recBenchmarks(config=name), local_copy))
    events = users.explode(["items", "attributes"]).rename(columns={"items": "item"})
    events["order"] = range(len(events))
    items = events[["item", "attributes"]].drop_duplicates()
    return events, items, {"attributes": ["attributes"], "order": "order"}


def _movielens(name: str, local_copy: Any) -> tuple[pd.DataFrame, pd.DataFrame, dict[str, Any]]:
    import tensorflow_datasets as tfds

    size = name.removeprefix("movielens-")
    ratings, movies = (tfds.builder(f"movielens/{size}-{table}") for table in ("ratings", "movies"))
    columns = ["user_id", "movie_id", "timestamp"]
    rows = _prepared(ratings, local_copy).map(lambda row: {key: row[key] for key in columns})
    items = frame_of_dataset(_prepared(movies, local_copy))
    genres = movies.info.features["movie_genres"].names
    items["genres"] = [[genres[number] for number in row] for row in items["movie_genres"]]
    # Rows arrive shuffled. Sorting makes `ties="shuffle"` reproducible.
    events = frame_of_dataset(rows).sort_values(columns)
    return events, items, {"attributes": ["genres"]}


def _prepared(builder: Any, local_copy: Any) -> Any:
    import tensorflow_datasets as tfds
    from requests import RequestException

    config = tfds.download.DownloadConfig(manual_dir=local_copy, try_download_gcs=False)
    try:
        with contextlib.redirect_stdout(sys.stderr):  # It prints, and stdout is for results.
            builder.download_and_prepare(download_config=config)
    except tfds.core.download.download_manager.NonMatchingChecksumError as error:
        cause = str(error).partition("\n")[0]
        raise ValueError(f"{cause} It is not the published file; fetch it again.") from None
    except (RequestException, tfds.download.DownloadError) as error:
        raise ConnectionError(
            f"The download failed: {error}\nPut the original files in a folder, and name that "
            "with `local_copy=`."
        ) from None
    return builder.as_dataset(split="train")
