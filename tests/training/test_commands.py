"""`cpll-train`, as a user runs it."""

import os
import pickle
import re
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from numpy.testing import assert_array_equal
from PIL import Image

from cpll_core import InputError, draw_split, list_runs, load_run, save_run, training_cell
from cpll_core.files.storage import shipped_folder, user_runs_folder
from cpll_core.runs.catalog import scan_runs
from cpll_core.runs.run_file import read_run
from cpll_core.runs.variants import base_method
from training.cli import commands
from training.cli.parser import main
from training.data import problems
from training.engine.loop import train
from training.jobs import job as jobs
from training.jobs import slurm, workers

OWN_METHOD = f"{Path(__file__).parents[2]}/examples/sixth_method.py:CandidateLikelihood"
CELLS = ["--dataset", "cifar10", "--rho", "1", "--epochs", "2", "--device", "cpu"]
QUICK = [*CELLS, "--workers", "1"]


def own_runs():
    return list_runs().query("source == 'user'")


def test_dry_run_lists_the_grid_and_trains_nothing(capsys):
    assert main(["grid", "--dry-run"]) == 0
    assert "165 to train" in capsys.readouterr().out
    assert (
        main(["grid", "--dry-run", "--dataset", "CIFAR10", "--rho", "1", "--seeds", "1", "2"]) == 0
    )
    assert "50 to train" in capsys.readouterr().out
    assert main(["grid", "--dry-run", "--profile", "small"]) == 0
    assert "35 to train" in capsys.readouterr().out
    assert not user_runs_folder().exists()


def test_finished_runs_are_skipped_unless_settings_differ(tiny_cifar, capsys):
    command = ["grid", *QUICK, "--method", "proden", "--epsilon", "0.1"]
    for extra, expected in (
        ([], "1 to train"),
        ([], "0 to train"),
        (["--set", "learning_rate=0.011"], "1 to train"),
    ):
        assert main(command + extra) == 0
        assert expected in capsys.readouterr().out
    meta = load_run("cifar10", "proden~epochs=2+learning_rate=0.011", 0.1).meta
    assert (meta["settings"]["learning_rate"], meta["device"], len(meta["losses"])) == (
        0.011,
        "cpu",
        2,
    )
    assert len(own_runs()) == 2


def test_shipped_runs_are_what_todays_settings_train():
    """Most were written before some of today's settings existed, and still count as finished."""
    for run in scan_runs().entries:
        identity = (run.dataset, run.method, run.epsilon, run.rho, run.seed, run.profile)
        job = jobs.cell_job(*identity, candidates=run.candidates)
        assert job.is_finished(shipped_folder() / "runs"), job


def test_an_added_setting_renames_no_checkpoint_until_it_is_used():
    assert jobs.cell_job("cifar10", "pico", 0.1, profile="paper").fingerprint == "eb6918ad0f94"
    narrow = jobs.cell_job("cifar10", "pico", 0.1, profile="paper", overrides={"blocks": 1})
    assert narrow.meta["settings"]["blocks"] == 1


def test_tune_tries_every_mix_on_held_out_images_and_stores_nothing(tiny_cifar, capsys):
    cell = "--dataset cifar10 --epsilon 0.1 --method proden --device cpu"
    assert main(f"tune {cell} --set epochs=1,60 learning_rate=0.15,1e-9".split()) == 0
    found = re.findall(r"top-1 (\S+).* epochs=(\d+) learning_rate=(\S+)", capsys.readouterr().out)
    accuracy = {(rate, epochs): float(top1) for top1, epochs, rate in found}
    assert list(accuracy) == [("0.15", "1"), ("1e-09", "1"), ("0.15", "60"), ("1e-09", "60")]
    assert accuracy["0.15", "60"] >= 0.9 > 0.5 > accuracy["1e-09", "60"]
    assert not user_runs_folder().exists()


def test_one_failure_does_not_stop_the_rest(tiny_cifar, monkeypatch, caplog):
    def disk_full_for_pico(job, execution, problem):
        if job.method == "pico":
            raise OSError("No space left on device")
        return jobs.run_job(job, execution)

    monkeypatch.setattr(workers, "run_job", disk_full_for_pico)
    assert main(["grid", *QUICK, "--epsilon", "0.3"]) == 1
    assert set(own_runs()["method"].map(base_method)) == {"proden", "solar", "records", "cwe"}
    assert "No space left" in caplog.text


@pytest.fixture
def one_thread():
    """Outputs repeat only with as many threads, and workers divide them."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


def test_workers_share_the_jobs_and_match_a_single_process(tiny_cifar, one_thread, tmp_path):
    command = ["run", *QUICK, "--epsilon", "0.25", "--method", OWN_METHOD, "cwe"]
    assert (
        main([*command, "--workers", "2"]) == main([*command, "--out", str(tmp_path / "one")]) == 0
    )
    for path in (tmp_path / "one").rglob("*.npz"):
        shared = read_run(user_runs_folder() / "cifar10" / path.name)
        np.testing.assert_allclose(shared.probs, read_run(path).probs, atol=1e-3)
    assert len(own_runs()) == 2


FAULTY = """
import os
from training.methods.proden import Proden

class Dies(Proden):
    def loss(self, batch):
        os._exit(1)

class DiesToo(Dies):
    pass

class Spoils(Proden):
    def loss(self, batch):
        Proden.loss = Spoils.loss  # as after a CUDA error, nothing in this process works again
        raise RuntimeError("CUDA error: an illegal memory access was encountered")
"""


@pytest.fixture
def faulty(tmp_path):
    (tmp_path / "faulty.py").write_text(FAULTY)
    return tmp_path / "faulty.py"


def test_a_fatal_error_on_the_only_gpu_spares_later_jobs(tiny_cifar, faulty, monkeypatch):
    class OnTheCpu(workers.Worker):
        def run(self, job, problem):
            self.execution = replace(self.execution, device="cpu")
            return super().run(job, problem)

    monkeypatch.setattr(workers, "Worker", OnTheCpu)
    problems.cache_features("cifar10", torch.device("cpu"))
    planned = [jobs.cell_job("cifar10", name, 0.1) for name in (f"{faulty}:Spoils", "proden")]
    failed = workers.run_locally(planned, jobs.Execution(user_runs_folder()), ["cuda:0"])
    assert failed == planned[:1]
    assert own_runs()["method"].tolist() == ["proden"]


def test_a_workers_death_fails_its_own_job_alone(tiny_cifar, faulty, caplog):
    methods = ["--method", f"{faulty}:Dies", f"{faulty}:DiesToo", "proden"]
    assert main(["run", *QUICK, "--epsilon", "0.1", *methods, "--workers", "2"]) == 1
    assert own_runs()["method"].tolist() == ["proden~epochs=2"]
    assert caplog.text.count("FAILED: BrokenProcessPool") == 2


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["grid", "--device", "cuda:99"], "CUDA devices here"),
        (["grid", "--epsilon", "0.2"], "No chosen cell of the grid has epsilon 0.2"),
        (["grid", "--method", "pic"], "Unknown method 'pic'"),
        (["grid", "--epochs", "0"], "epochs must be above 0"),
        (["grid", "--slurm", "--workers", "2"], "--workers would have no effect"),
        (["grid", "--slurm", "--device", "mps"], "--slurm asks for CUDA GPUs"),
        (["grid", "--slurm", "--device", "gpu"], "Unknown device 'gpu'"),
        (["grid", "--profile", "small", "--dataset", "cifar100"], "trains cells off the grid"),
        (["grid", "--profile", "small", "--set", "blocks=1"], "only in paper"),
        (["grid", "--method", "pico", "--set", "label_pace=0"], "label_pace must be above 0"),
        (["run", "--dataset", "cifar10", "--images", "."], "--images would have no effect"),
        (["run", "--dataset", "cifar10"], "Give --dataset and --epsilon"),
        (["run", "--dataset", "cifar100", "--candidates", "human"], "CIFAR-10 only"),
    ],
)
def test_bad_arguments(capsys, arguments, cause):
    assert main(arguments) == 1
    assert cause in capsys.readouterr().err


def test_runs_spread_over_every_gpu(gpus):
    gpus(3)
    assert commands.worker_devices(["auto"], None, "paper") == ["cuda:0", "cuda:1", "cuda:2"]
    assert commands.worker_devices(["cuda:2", "cuda:0"], 3, "paper") == [
        "cuda:2",
        "cuda:0",
        "cuda:2",
    ]


def test_slurm_tasks_survive_being_sent_and_requeued(tiny_cifar, monkeypatch, caplog):
    class Cluster:
        def __init__(self, folder, max_num_timeout):
            self.update_parameters = lambda **parameters: asked.update(parameters)

        def submit_array(self, tasks):
            requeued = [pickle.loads(pickle.dumps(task.checkpoint().function)) for task in tasks]
            for task in requeued[1:]:  # the first is cancelled
                task()
            return [SimpleNamespace(job_id="7", paths=SimpleNamespace(stderr="7.err"))] * len(tasks)

    asked = {}
    monkeypatch.setattr("submitit.SlurmExecutor", Cluster)
    monkeypatch.setattr(slurm, "POLL_SECONDS", 0)
    monkeypatch.setattr(slurm, "_queued_ids", iter([{"7"}, None, set()]).__next__)
    assert main(["grid", *CELLS, "--method", "proden", "--slurm", "--partition", "short"]) == 1
    assert "left no run. See 7.err" in caplog.text
    assert (len(own_runs()), asked["partition"], asked["gpus_per_node"]) == (4, "short", None)


def test_a_slurm_task_that_cannot_use_its_gpu_stops(tiny_cifar, monkeypatch, caplog):
    class Cluster:
        def __init__(self, folder, max_num_timeout):
            self.update_parameters = lambda **parameters: None

        def submit_array(self, tasks):
            submitted.extend(tasks)
            raise RuntimeError("The tasks are run below.")

    submitted = []
    caplog.set_level("INFO")
    monkeypatch.setattr("submitit.SlurmExecutor", Cluster)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr("training.engine.devices.why_no_cuda", lambda: "the driver is too old")
    command = ["run", "--dataset", "cifar10", "--epsilon", "0.1", "--method", "proden", "--slurm"]
    main(command)
    main([*command, "--device", "cpu"])
    with_gpu, without = submitted
    with pytest.raises(InputError, match="the driver is too old"):
        with_gpu()
    assert own_runs().empty
    without()
    assert "Device: cpu" in caplog.text


def test_the_ceiling_is_trained_once_for_all_epsilons(tiny_cifar, monkeypatch, tmp_path):
    def counted(*arguments, **options):
        trainings.append(arguments[0].title)
        return train(*arguments, **options)

    trainings = []
    monkeypatch.setattr(jobs, "train", counted)
    command = ["grid", *QUICK, "--method", "supervised", "proden", "--epsilon"]
    assert main([*command, "0.1", "0.9"]) == 0
    assert trainings == ["Supervised", "PRODEN", "PRODEN"]
    assert main([*command, "0.9", "--out", str(tmp_path / "alone")]) == 0
    alone = read_run(next((tmp_path / "alone").rglob("*supervised*")))
    shared = load_run("cifar10", "supervised", 0.9, source="user")
    assert_array_equal(shared.probs, alone.probs)
    assert main([*command, "0.3", "--set", "learning_rate=0.01"]) == 0
    assert trainings.count("Supervised") == 3


def test_own_vectors_keep_their_candidates_and_split(mat_file):
    assert main(["run", "--data", str(mat_file), "--epochs", "40", "--set", "batch_size=20"]) == 0
    assert len(own_runs()) == 5
    assert own_runs()["accuracy"].min() > 0.9
    run = load_run("my-set", "solar", profile="vectors")
    split = draw_split(run, seed=5)
    assert (len(split.calibration_rows), len(split.test_rows), split.epsilon) == (50, 50, None)
    assert_array_equal(split.all_candidates, run.candidates)


def test_a_users_method_gets_the_split_that_the_five_got(mat_file):
    assert (
        main(
            ["run", "--data", str(mat_file), "--method", "proden", "--epochs", "1", "--seeds", "2"]
        )
        == 0
    )
    cell = training_cell(mat_file, seed=2)
    weights = np.linalg.lstsq(cell.values[cell.indices], cell.candidates)[0]
    save_run(mat_file, "Linear", seed=2, logits=cell.values[cell.held_out] @ weights)
    ours, theirs = (load_run("my-set", method, seed=2) for method in ("proden", "linear"))
    assert theirs.accuracy > 0.9
    assert (theirs.ids, theirs.meta["data_digest"]) == (ours.ids, ours.meta["data_digest"])
    assert_array_equal(draw_split(theirs).test_candidates, draw_split(ours).test_candidates)


def test_a_run_on_noisy_candidates_is_kept_apart_and_calibrates_on_its_own_kind(tiny_cifar):
    for kind in ("uniform", "noisy"):
        command = ["run", *QUICK, "--epsilon", "0.2", "--method", "proden", "--candidates", kind]
        assert main(command) == 0
    uniform, noisy = (load_run("cifar10", "proden", 0.2, candidates=k) for k in (None, "noisy"))
    assert uniform.meta["losses"] != noisy.meta["losses"]
    assert_array_equal(draw_split(noisy).candidates, draw_split(uniform, flips="noisy").candidates)
    problem = problems.cell_problem("cifar10", 0.2, 1, 0, candidates="noisy")
    assert_array_equal(
        problem.candidates, training_cell("cifar10", 0.2, candidates="noisy").candidates
    )


@pytest.mark.parametrize("profile", ["frozen", "small", "paper"])
def test_own_images_without_labels(tiny_cifar, tmp_path, profile):
    for number in range(12):
        Image.new("RGB", (40, 30), ("red", "blue")[number % 2]).save(tmp_path / f"{number}.jpg")
    rows = [f"{number}.jpg,{('red', 'blue|green')[number % 2]}" for number in range(12)]
    (tmp_path / "colours.csv").write_text("\n".join(["file,candidates", *rows]))
    assert (
        main(
            [
                "run",
                "--data",
                str(tmp_path / "colours.csv"),
                "--method",
                "pico",
                "--epochs",
                "2",
                "--profile",
                profile,
            ]
        )
        == 0
    )
    run = load_run("colours", "pico", profile=profile)
    assert (run.class_names, run.probs.shape, run.meta["accuracy"]) == (
        ("blue", "green", "red"),
        (6, 3),
        None,
    )

    assert [int(name.removesuffix(".jpg")) % 2 == 0 for name in run.ids] == run.candidates[
        :, 2
    ].tolist()


def test_a_killed_run_resumes_to_the_same_outputs(mat_file, tmp_path):
    command = [
        sys.executable,
        "-m",
        "training",
        "run",
        "--data",
        str(mat_file),
        "--method",
        "solar",
        "--epochs",
        "200",
        "--device",
        "cpu",
    ]
    environment = os.environ | {"OMP_NUM_THREADS": "1"}
    victim = subprocess.Popen([*command, "--checkpoint-seconds", "0"], env=environment)
    while victim.poll() is None and not list(user_runs_folder().rglob("*.checkpoint")):
        time.sleep(0.02)
    victim.kill()
    victim.wait()
    assert own_runs().empty
    resumed = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    subprocess.run([*command, "--out", str(tmp_path / "unbroken")], env=environment, check=True)
    assert "Resuming" in resumed.stderr
    expected = read_run(next((tmp_path / "unbroken").rglob("*.npz")))
    assert_array_equal(load_run("my-set", "solar", profile="vectors").probs, expected.probs)
    assert not list(user_runs_folder().rglob("*.checkpoint"))
