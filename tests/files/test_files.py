"""Saving, loading and pickling."""

import copy
import io
import os
import pickle
import signal
import zlib
from concurrent.futures import ThreadPoolExecutor

import hornbeam as hb
import numpy as np
import pandas as pd
import pytest
from helpers import ESTIMATORS, mixed_table, outputs, run_python, small, target_for

X, SCORE = mixed_table()


@pytest.fixture
def saved(tmp_path):
    small(hb.RandomForestClassifier).fit(X, SCORE > 1).save(tmp_path / "model")
    return tmp_path / "model"


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_a_model_comes_back_whole(estimator, tmp_path):
    model = small(estimator, min_samples_leaf=2, categorical_features=("count",))
    model.fit(X, target_for(model, SCORE), np.arange(300) % 4 / 3).save(tmp_path / "model")
    for other in (
        hb.load(tmp_path / "model"),
        pickle.loads(pickle.dumps(model)),
        copy.deepcopy(model),
    ):
        assert (type(other), other.get_params()) == (estimator, model.get_params())
        pd.testing.assert_frame_equal(other.to_frame(), model.to_frame(), check_exact=True)
        np.testing.assert_array_equal(outputs(other, X[1::4]), outputs(model, X[1::4]))
        assert other.summary() == model.summary()
        if hasattr(model, "oob_"):
            np.testing.assert_array_equal(other.oob_.predict(), model.oob_.predict())
            np.testing.assert_array_equal(other.in_bag_counts(), model.in_bag_counts())


def test_a_new_process_predicts_the_same_bits(tmp_path):
    table = X.assign(extreme=np.resize([-np.inf, 1e-300, 1e308, np.inf, np.nan], 300))
    model = small(hb.RandomForestClassifier, costs={(True, False): 3}).fit(table, SCORE > 1)
    model.save(tmp_path / "model")
    table.to_pickle(tmp_path / "table")
    printed = run_python(f"""
        import hornbeam as hb, pandas as pd
        model = hb.load({str(tmp_path / "model")!r})
        table = pd.read_pickle({str(tmp_path / "table")!r})
        print(model.predict_proba(table).tolist(), model.predict(table).tolist())
    """)
    assert printed == f"{model.predict_proba(table).tolist()} {model.predict(table).tolist()}\n"


def test_a_loaded_model_can_grow_on(saved):
    grown = hb.load(saved).set_params(warm_start=True, n_estimators=20).fit(X, SCORE > 1)
    whole = small(hb.RandomForestClassifier, n_estimators=20).fit(X, SCORE > 1)
    np.testing.assert_array_equal(grown.oob_.proba, whole.oob_.proba)


def test_a_compact_file_predicts_and_says_what_it_lacks(saved, tmp_path):
    full = hb.load(saved)
    full.save(tmp_path / "compact", compact=True)
    compact = hb.load(tmp_path / "compact")
    assert (tmp_path / "compact").stat().st_size < 12 * len(full.to_frame())
    np.testing.assert_array_equal(compact.predict_proba(X), full.predict_proba(X))
    assert "Trees" in compact.summary()
    with pytest.raises(AttributeError, match="compact"):
        _ = compact.oob_
    with pytest.raises(ValueError, match="compact"):
        compact.in_bag_counts()


def resealed(data):
    return data[:-4] + zlib.crc32(data[:-4]).to_bytes(4, "little")


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: b"", "not a hornbeam file"),
        (lambda data: pickle.dumps([1]), "not a hornbeam file"),
        (lambda data: data[:10], "truncated"),
        (lambda data: data[:-1], "truncated"),
        (lambda data: data[:999] + bytes([data[999] ^ 1]) + data[1000:], "altered"),
        (lambda data: data[:8] + b"\x63" + data[9:], "version 99.*upgrade"),
        (
            lambda data: resealed(data.replace(b'"positions"', b'"pOsitions"')),
            "metadata is damaged",
        ),
        (lambda data: resealed(data.replace(b"[0,1,2,3,4]", b"[0,1,2,3,9]")), "does not match"),
        (lambda data: resealed(data.replace(b"RandomForest", b"RandomJungle")), "estimator"),
    ],
)
def test_damaged_files_are_refused(saved, damage, message):
    saved.write_bytes(damage(saved.read_bytes()))
    with pytest.raises(ValueError, match=message):
        hb.load(saved)


def with_section(data, name, is_needed):
    """The file with one more section before its last, as a later release might write it."""
    end = data.rindex(b"\x03end")
    section = bytes([len(name)]) + name + bytes([is_needed]) + (5).to_bytes(8, "little") + b"hello"
    return resealed(data[:end] + section + data[end:])


def test_an_unknown_section_is_skipped_unless_it_is_needed(saved):
    data, expected = saved.read_bytes(), hb.load(saved).predict_proba(X)
    assert data[:12] == b"HORNBEAM\x02\0\0\0"
    saved.write_bytes(with_section(data, b"remarks", False))
    np.testing.assert_array_equal(hb.load(saved).predict_proba(X), expected)
    saved.write_bytes(with_section(data, b"hazards", True))
    with pytest.raises(ValueError, match=r'needs the section "hazards".*upgrade'):
        hb.load(saved)


class Watched(io.BytesIO):
    """A file that notes the size of each transfer, and can press Ctrl-C at one."""

    sizes, interrupts_at = (), None

    def note(self, size):
        self.sizes += (size,)
        if len(self.sizes) == self.interrupts_at:
            signal.raise_signal(signal.SIGINT)

    def write(self, data):
        self.note(len(data))
        return super().write(data)

    def read(self, size):
        self.note(size)
        return super().read(size)


def test_a_large_model_streams_in_small_pieces_and_stops_at_ctrl_c():
    fitted = hb.RandomForestRegressor(60).fit(*mixed_table(5000))._fitted
    fitted.write(file := Watched(), {})
    assert len(file.sizes) > 10
    assert max(file.sizes) <= 2**18
    for stream, transfer in [
        (Watched(), lambda stream: fitted.write(stream, {})),
        (Watched(file.getvalue()), fitted.read),
    ]:
        stream.interrupts_at = 3
        with pytest.raises(KeyboardInterrupt):
            transfer(stream)
        assert len(stream.sizes) <= 4


def test_a_failed_save_leaves_the_earlier_file(saved, monkeypatch):
    def fail(descriptor):
        raise OSError("disk full")

    before = saved.read_bytes()
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(OSError, match="disk full"):
        hb.DecisionTreeRegressor().fit(X, SCORE).save(saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


def test_a_read_only_file_is_not_saved_over(saved):
    before = saved.read_bytes()
    saved.chmod(0o444)
    with pytest.raises(PermissionError, match="read-only"):
        hb.DecisionTreeRegressor().fit(X, SCORE).save(saved)
    assert saved.read_bytes() == before


@pytest.mark.skipif(os.name != "posix" or os.getuid() != 0, reason="only root can give files away")
@pytest.mark.parametrize("may_give_away", [True, False])
def test_another_users_file_keeps_its_owner_and_mode(saved, monkeypatch, may_give_away):
    def refuse(*arguments):
        raise PermissionError

    os.chown(saved, 1234, 5678)
    saved.chmod(0o660)
    if not may_give_away:
        monkeypatch.setattr("shutil.chown", refuse)
    hb.DecisionTreeRegressor().fit(X, SCORE).save(saved)
    status = saved.stat()
    assert (status.st_uid, status.st_gid, status.st_mode & 0o777) == (1234, 5678, 0o660)
    assert isinstance(hb.load(saved), hb.DecisionTreeRegressor)
    assert list(saved.parent.iterdir()) == [saved]


@pytest.mark.skipif(os.name != "posix", reason="needs a named pipe")
def test_a_pipe_is_written_through(saved):
    os.mkfifo(pipe := saved.with_name("pipe"))
    with ThreadPoolExecutor(1) as thread:
        received = thread.submit(pipe.read_bytes)
        hb.load(saved).save(pipe)
    assert received.result() == saved.read_bytes()
    assert pipe.is_fifo()
