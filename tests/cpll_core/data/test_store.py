"""Importing and downloading data sets, with small archives in the official layouts."""

import gzip
import hashlib
import io
import tarfile
import threading
import time
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from cpll_core.cli import main
from cpll_core.data import download, load_dataset
from cpll_core.data.archives import FASHION_FILES
from cpll_core.data.download import DownloadError
from cpll_core.data.registry import DATASETS
from cpll_core.data.store import canonical_order, dataset_path, download_dataset, load_pictures


def write_official(name, data, folder):
    folder.mkdir(exist_ok=True)
    if name == "fashion-mnist":
        for key, file in FASHION_FILES.items():
            values = data[key].squeeze().astype(np.uint8)
            header = bytes([0, 0, 8, values.ndim]) + np.array(values.shape, ">u4").tobytes()
            (folder / file).write_bytes(gzip.compress(header + values.tobytes()))
        return folder

    def records(split):
        labels = (
            [data[f"y_{split}"]]
            if name == "cifar10"
            else [data[f"y_{split}"] // 5, data[f"y_{split}"]]
        )
        return np.column_stack(
            [*labels, data[f"x_{split}"].transpose(0, 3, 1, 2).reshape(-1, 3072)]
        ).astype(np.uint8)

    members = {
        "cifar-100-binary/train.bin": records("train"),
        "cifar-100-binary/test.bin": records("test"),
    }
    if name == "cifar10":
        members = {
            f"cifar-10-batches-bin/data_batch_{i}.bin": part
            for i, part in enumerate(np.split(records("train"), 5), 1)
        }
        members["cifar-10-batches-bin/test_batch.bin"] = records("test")
    path = folder / next(iter(DATASETS[name].files))
    with tarfile.open(path, "w:gz") as archive:
        for member, values in members.items():
            info = tarfile.TarInfo(member)
            info.size = values.size
            archive.addfile(info, io.BytesIO(values.tobytes()))
    return path


class Redirecting(SimpleHTTPRequestHandler):
    def do_GET(self):
        if not self.path.startswith("/moved/"):
            return super().do_GET()
        self.send_response(302)
        self.send_header("Location", self.path.removeprefix("/moved"))
        self.end_headers()


@pytest.fixture
def authors(tmp_path, monkeypatch, miniature):
    server = HTTPServer(("127.0.0.1", 0), partial(Redirecting, directory=tmp_path / "site"))
    threading.Thread(target=server.serve_forever, daemon=True).start()

    def publish(name):
        data = miniature(name)
        write_official(name, data, tmp_path / "site")
        files = {
            file: hashlib.md5((tmp_path / "site" / file).read_bytes()).hexdigest()
            for file in DATASETS[name].files
        }
        url = f"http://127.0.0.1:{server.server_port}/moved/"
        monkeypatch.setitem(DATASETS, name, replace(DATASETS[name], url=url, files=files))
        return data

    yield publish
    server.shutdown()
    server.server_close()


def test_canonical_order_is_by_label_then_bytes(rng):
    images, labels = rng.choice(np.uint8([0, 1, 200]), (200, 2, 2, 1)), rng.integers(3, size=200)
    assert canonical_order(images, labels).tolist() == sorted(
        range(200), key=lambda i: (labels[i], images[i].tobytes())
    )


@pytest.mark.parametrize("name", DATASETS)
def test_first_use_downloads_and_sorts(authors, name):
    data = authors(name)
    loaded = load_dataset(name)
    assert_array_equal(
        loaded.x_train, data["x_train"][canonical_order(data["x_train"], data["y_train"])]
    )
    assert_array_equal(loaded.y_test, np.sort(data["y_test"]))


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [(lambda p: p.write_bytes(b"x"), "checksum"), (lambda p: p.unlink(), "answered 404")],
)
def test_a_failed_download_says_what_to_do(authors, tmp_path, monkeypatch, spoil, cause):
    monkeypatch.setattr(download, "RETRIES", 0)
    authors("cifar10")
    spoil(tmp_path / "site" / "cifar-10-binary.tar.gz")
    with pytest.raises(DownloadError, match=f"{cause}.*cpll data import cifar10 FILE"):
        download_dataset("cifar10")
    assert not list(dataset_path("cifar10").parent.iterdir())


def test_a_stalled_download_is_tried_again(authors, monkeypatch):
    answer = Redirecting.do_GET

    def stall_once(request):
        monkeypatch.setattr(Redirecting, "do_GET", answer)
        time.sleep(1)

    data = authors("cifar10")
    monkeypatch.setattr(download, "STALL_SECONDS", 0.5)
    monkeypatch.setattr(Redirecting, "do_GET", stall_once)
    assert_array_equal(load_dataset("cifar10").y_test, np.sort(data["y_test"]))


def test_archive_and_npz_import_alike(miniature, tmp_path):
    data = miniature("cifar10")
    np.savez(tmp_path / "c.npz", **data)
    assert load_pictures("cifar10") is None
    pictures = []
    for source in (write_official("cifar10", data, tmp_path), tmp_path / "c.npz"):
        assert main(["data", "import", "CIFAR10", str(source)]) == 0
        pictures.append(load_pictures("cifar10"))
    assert_array_equal(*pictures)


def test_wrong_files_are_refused(miniature, tmp_path, capsys):
    data = miniature("cifar10")
    archive = write_official("cifar10", data, tmp_path)
    (tmp_path / "cut.tar.gz").write_bytes(archive.read_bytes()[:5000])
    np.savez(tmp_path / "lossy.npz", **data | {"x_test": data["x_test"] // 2})
    for name, file, cause in (
        ("cifar100", archive, "has no test.bin"),
        ("cifar10", "cut.tar.gz", "truncated"),
        ("cifar10", "lossy.npz", "not the official"),
        ("cifar10", "none", "does not exist"),
    ):
        assert main(["data", "import", name, str(tmp_path / file)]) == 1
        assert cause in capsys.readouterr().err
    assert not dataset_path("cifar10").exists()
