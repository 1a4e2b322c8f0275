"""The MovieLens data sets, downloaded from GroupLens once and kept in the cache."""

import shutil
import sys
import zipfile
from pathlib import Path
from typing import NamedTuple

from bregsym.errors import InputError
from bregsym.files import replacing
from bregsym.folders import cache_folder

URL = "https://files.grouplens.org/datasets/movielens/"
TERMS = (
    "MovieLens comes from GroupLens Research at the University of Minnesota. It is for research: "
    "acknowledge it in publications, imply no endorsement, and ask GroupLens before you "
    "redistribute it or use it commercially. The full terms are in the README of {archive}."
)


class Dataset(NamedTuple):
    archive: str
    md5: str
    member: str


DATASETS = {
    "movielens-100k": Dataset("ml-100k.zip", "0e33842e24a9c977be4e0107933c0723", "ml-100k/u.data"),
    "movielens-1m": Dataset("ml-1m.zip", "c4d9eecfca2ab87c1945afe126590906", "ml-1m/ratings.dat"),
    "movielens-10m": Dataset(
        "ml-10m.zip", "ce571fd55effeba0271552578f2648bd", "ml-10M100K/ratings.dat"
    ),
}


def fetch(name: str) -> Path:
    """The ratings file of a data set, from an archive whose checksum matches. Shows the terms."""
    dataset = DATASETS[name]
    archive = _archive(name, dataset)
    print(TERMS.format(archive=archive), file=sys.stderr)
    ratings = archive.with_suffix(".ratings")
    with zipfile.ZipFile(archive) as members:
        if (
            not ratings.exists()
            or ratings.stat().st_size != members.getinfo(dataset.member).file_size
        ):
            with members.open(dataset.member) as packed, replacing(ratings) as unpacked:
                shutil.copyfileobj(packed, unpacked)
    return ratings


def _archive(name: str, dataset: Dataset) -> Path:
    import pooch

    url, path = URL + dataset.archive, cache_folder("datasets") / dataset.archive
    try:
        downloader = pooch.HTTPDownloader(timeout=30)
        pooch.retrieve(url, f"md5:{dataset.md5}", path.name, path.parent, downloader=downloader)
    except (OSError, ValueError) as error:
        reason = "its checksum is wrong" if "MD5" in str(error) else type(error).__name__
        present = " The file that is there now has another checksum." if path.exists() else ""
        raise InputError(
            f"{name}: the download failed ({reason}). Get {url} (MD5 {dataset.md5}) "
            f"and put it at {path}.{present}"
        ) from None
    return path
