import hashlib
import threading
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
import tensorflow_datasets as tfds

from kseqrec.datasets import load, s3rec_builder
from tests.helpers import cli


@pytest.fixture(autouse=True)
def _prepare_in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(tfds.core.constants, "DATA_DIR", str(tmp_path / "prepared"))


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Serves a folder on loopback."""
    (folder := tmp_path / "served").mkdir()
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = partial(SimpleHTTPRequestHandler, directory=folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as http:
        threading.Thread(target=http.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{http.server_port}/"
        monkeypatch.setattr(s3rec_builder, "SOURCE", url)
        yield folder, url
        http.shutdown()


def publish(builder, folder, url, monkeypatch):
    """Make the folder's files those that the builder has checksums for."""
    infos = {
        url + file.name: tfds.core.download.checksums.UrlInfo(
            file.stat().st_size, hashlib.sha256(file.read_bytes()).hexdigest(), file.name
        )
        for file in folder.iterdir()
    }
    monkeypatch.setattr(builder, "url_infos", infos)


@pytest.fixture
def beauty(server, monkeypatch):
    folder, url = server
    (folder / "Beauty.txt").write_text("1 3 1 2\n2 10 3\n")
    (folder / "Beauty_item2attributes.json").write_text('{"3": [5, 5, 6], "1": []}')
    publish(s3rec_builder.S3recBenchmarks, folder, url, monkeypatch)
    return folder


def test_a_benchmark_is_downloaded_once(beauty):
    log = load("beauty")
    assert (log.history("1"), log.history("2")) == (["3", "1", "2"], ["10", "3"])
    assert log.catalog.attributes_of("3") == ["attributes=5", "attributes=6"]
    beauty.rename(beauty.with_name("gone"))
    assert '"events": 3' in cli("inspect public:beauty --min-user-events 3 --json").out


def test_a_local_copy_stands_in_for_the_download(beauty):
    copy = beauty.rename(beauty.with_name("copy"))
    assert "--local-copy" in cli("inspect public:beauty", status=1).err
    assert len(load("beauty", copy)) == 5


@pytest.mark.parametrize("is_local", [False, True])
def test_a_changed_file_is_refused(beauty, is_local):
    (beauty / "Beauty.txt").write_text("1 3 2 1\n2 10 3\n")
    with pytest.raises(ValueError, match="not the published file"):
        load("beauty", beauty if is_local else None)


def test_movielens_comes_in_time_order_with_titles_and_genres(server, monkeypatch):
    folder, url = server
    ratings = "".join(f"7,{movie},4.0,{1_500_000_000 - movie}\n" for movie in range(1, 10))
    movies = "".join(f'{movie},"Film, The ({movie})",Drama|War\n' for movie in range(1, 10))
    with zipfile.ZipFile(folder / "ml.zip", "w") as archive:
        archive.writestr("ml-25m/ratings.csv", "userId,movieId,rating,timestamp\n" + ratings)
        archive.writestr("ml-25m/movies.csv", "movieId,title,genres\n" + movies)
    builder = tfds.builder_cls("movielens")
    publish(builder, folder, url, monkeypatch)
    for config in builder.BUILDER_CONFIGS:
        monkeypatch.setattr(config, "_download_url", url + "ml.zip")

    log = load("movielens-25m")

    assert log.history("7") == [*"987654321"]
    assert log.catalog.name_of("3") == "Film, The (3)"
    assert log.catalog.attributes == ("genres=Drama", "genres=War")


def test_the_published_files_have_the_recorded_checksums(paper_data):
    for info in s3rec_builder.S3recBenchmarks.url_infos.values():
        assert (
            hashlib.sha256((paper_data / info.filename).read_bytes()).hexdigest() == info.checksum
        )
    log = load("lastfm", paper_data)
    assert (len(log.users), len(log.catalog), len(log)) == (1090, 3646, 52_551)
