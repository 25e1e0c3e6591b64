import json
import pickle
from dataclasses import replace

import numpy as np
import pytest
import safetensors
import safetensors.numpy
import voices
from hypothesis import given, settings
from hypothesis import strategies as st
from media import RATE, encode, silence, speech

import kouyin
from kouyin.cli.display import show_model
from kouyin.errors import ModelError, UsageError
from kouyin.model import file
from kouyin.model.training_index import TrainingIndex, _hashes
from kouyin.words import COMMAND_LINE

NORTH, SOUTH = speech(5), speech(5, 201, voices.OTHER_BOTH)


def test_a_result_has_the_documented_shape(model, tmp_path):
    voices.write_wav(path := tmp_path / "北.wav", NORTH)
    result = json.loads(model.identify(path).to_json())
    assert list(result) == [
        "path",
        "status",
        "accent",
        "confidence",
        "speech_seconds",
        "message",
        "reason",
        "unfamiliar_seconds",
        "probabilities",
    ]
    assert (result["path"], result["status"], result["accent"]) == (str(path), "ok", "north")


def test_two_voices_get_no_answer_until_a_side_is_chosen(model):
    call = encode(
        np.stack([np.r_[NORTH, silence(5)], np.r_[silence(5), SOUTH]]), "wav", "pcm_s16le"
    )
    both = model.identify(call)
    assert (both.status, both.accent) == ("uncertain", None)
    assert both.reason == "several_voices"
    assert "`channel=`" in both.message
    assert "--channel" in both.worded(COMMAND_LINE).message
    assert [model.identify(call, channel=side).accent for side in (0, 1)] == ["north", "south"]


def test_a_speakers_clips_give_one_verdict_despite_a_bad_one(model):
    clips = [encode(part, "wav", "pcm_s16le") for part in np.split(SOUTH, 2)]
    result = model.identify_speaker([*clips, b""])
    assert (result.accent, result.clips) == ("south", 3)
    assert result.speech_seconds == pytest.approx(
        sum(model.identify(c).speech_seconds for c in clips)
    )
    assert "empty" in result.message


@pytest.mark.parametrize("call", [{"audio": NORTH}, {"audio": 7}, {"audio": b"", "chanel": 1}])
def test_a_wrong_call_is_refused(model, call):
    with pytest.raises((UsageError, TypeError)):
        model.identify(**call)


def test_identify_keeps_nothing(model, tmp_path, monkeypatch):
    monkeypatch.setenv("KOUYIN_CACHE", str(tmp_path))
    assert model.identify(NORTH, sample_rate=RATE).status == "ok"
    assert not list(tmp_path.iterdir())


def test_the_file_holds_no_speaker_ids_or_paths(model_file, corpus):
    content = model_file.read_bytes()
    assert b"s001" not in content
    assert str(corpus).encode() not in content


def test_speaker_ids_are_stored_only_behind_a_costly_hash(model, tmp_path):
    index = TrainingIndex.of(["13800138000"], ["audio"])
    assert index.has_speakers(["13800138000", "13800138001"]).tolist() == [True, False]
    cheap = _hashes(index.salt, ["13800138000"])
    replace(model, index=replace(index, speakers=cheap)).save(tmp_path / "model")
    assert cheap.tobytes() not in (tmp_path / "model").read_bytes()


def test_fortran_ordered_arrays_survive(tmp_path):
    values = np.asfortranarray(np.arange(6.0).reshape(2, 3))
    file.write(tmp_path / "model", {}, {"values": values})
    np.testing.assert_array_equal(safetensors.numpy.load_file(tmp_path / "model")["values"], values)


def places(value, path=()):
    keys = (
        value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    )
    return [path] * bool(path) + [p for key in keys for p in places(value[key], (*path, key))]


@pytest.mark.parametrize("odd", [None, "x", -1, [], {}, ["a/" * 10_000]])
def test_odd_metadata_gives_a_working_model_or_our_own_error(model, tmp_path, odd):
    refused = 0
    for *parents, key in places(model._metadata):
        metadata = part = json.loads(json.dumps(model._metadata))
        for parent in parents:
            part = part[parent]
        part[key] = odd
        file.write(tmp_path / "model", metadata, model._arrays)
        try:
            show_model(opened := kouyin.load(tmp_path / "model"))
            assert opened.identify(NORTH[:RATE], sample_rate=RATE).to_json()
        except ModelError:
            refused += 1
    assert refused > 20


def test_arrays_that_do_not_fit_are_our_own_error(model, tmp_path):
    for name, values in model._arrays.items():
        if name.startswith("parameters/"):
            rest = {other: v for other, v in model._arrays.items() if other != name}
            for arrays in (rest, rest | {name: values[..., :3]}):
                file.write(tmp_path / "model", model._metadata, arrays)
                with pytest.raises(ModelError):
                    kouyin.load(tmp_path / "model").identify(NORTH[:RATE], sample_rate=RATE)


def test_a_failed_save_leaves_the_old_model(model, model_file, tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    (path := tmp_path / "model").write_bytes(b"old")
    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(ModelError, match="No space"):
        model.save(path)
    assert [p.read_bytes() for p in tmp_path.iterdir()] == [b"old"]


def test_foreign_files_are_refused_and_never_run(tmp_path):
    class Payload:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    for content in (b"", pickle.dumps(Payload()), safetensors.numpy.save({"x": np.ones(1)})):
        (tmp_path / "model").write_bytes(content)
        with pytest.raises(ModelError, match="not a kouyin model"):
            kouyin.load(tmp_path / "model")
    assert not (tmp_path / "ran").exists()


def test_a_newer_or_huge_file_is_refused_by_name(model_file, tmp_path):
    path = tmp_path / "model"
    path.write_bytes(model_file.read_bytes().replace(rb"\"format\": 2", rb"\"format\": 9"))
    with pytest.raises(ModelError, match="upgrade"):
        kouyin.load(path)
    with path.open("wb") as sparse:
        sparse.truncate(file.MAX_BYTES + 1)
    with pytest.raises(ModelError, match="limit"):
        kouyin.load(path)


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(place=st.floats(0, 1), junk=st.binary(max_size=8), cut=st.booleans())
def test_any_damage_gives_the_same_model_or_our_own_error(model, model_file, place, junk, cut):
    content = model_file.read_bytes()
    at = int(place * len(content))
    damaged = model_file.with_name("damaged")
    damaged.write_bytes(content[:at] + junk + (b"" if cut else content[at + len(junk) :]))
    try:
        assert kouyin.load(damaged).checksum == model.checksum
    except ModelError as error:
        assert "damaged" in str(error)
