import csv
import gc
import os
import re
import shutil
import signal
import tracemalloc
from itertools import combinations

import numpy as np
import pytest
import soundfile
import soxr
from praatio import textgrid
lazy from distributed import LocalCluster

from recognizer import search
from recognizer.audio.conditioning import condition_recording
from recognizer.errors import RecognizerError, SettingError
from recognizer.features import load_front_end
from recognizer.parallel import Pool, ignore_progress
from recognizer.retrieval import exports, frames, index, ranking
from tests.processes import FORK
from tests.sounds import (
    RATE,
    get_test_path,
    list_take_paths,
    make_noise,
    make_silence,
    mix_with_noise,
    parse_json_lines,
    read_word,
)

EXAMPLE = get_test_path("lights on", "bryce")
WORD = read_word("lights on")


@pytest.fixture
def talk(tmp_path):
    """A recording in another voice than the example's, with the word at 1 s and at 4 s."""
    sound = make_noise(6)
    for start_s, word in ((1, WORD), (2.5, read_word("coffee")), (4, read_word("lights on", "ljspeech"))):
        sound[round(start_s * RATE) :][: len(word)] += word
    soundfile.write(path := tmp_path / "talk.wav", sound, RATE)
    return path


@pytest.fixture
def analyzed_files(monkeypatch):
    """The file of each piece that goes through the network."""
    files, compute_frames = [], frames._compute_frames
    monkeypatch.setattr(frames, "_compute_frames", lambda piece: files.append(piece.file) or compute_frames(piece))
    return files


def test_it_finds_the_word_in_other_voices(talk):
    found = search(EXAMPLE, talk, top=6)
    assert sorted(hit.start for hit in found.hits[:2]) == pytest.approx([1, 4], abs=0.2)
    assert [hit.distance for hit in found] == sorted(hit.distance for hit in found)
    assert not any(a.start < b.end and b.start < a.end for a, b in combinations(found, 2))
    assert found.durations == {str(talk): 6} and len(search(EXAMPLE, [talk, talk.parent])) == len(search(EXAMPLE, talk))


def test_no_hit_joins_sounds_across_a_long_pause(tmp_path):
    first, second = np.array_split(WORD, 2)
    soundfile.write(path := tmp_path / "halves.wav", mix_with_noise(1, first, 2, second, 1), RATE)
    assert max(hit.end - hit.start for hit in search(WORD, path, sample_rate=RATE)) < 2


@pytest.mark.parametrize(
    "sound", [make_silence(3), make_silence(0.001), make_noise(0.05)], ids=["silence", "no frame", "two frames"]
)
def test_recordings_with_nothing_in_them_rank_last(talk, tmp_path, sound):
    soundfile.write(tmp_path / "nothing.wav", sound, RATE)
    for _ in range(2):
        found = search(EXAMPLE, [tmp_path / "nothing.wav", talk], top=2, index=tmp_path / "index")
        assert [hit.file for hit in found] == [str(talk)] * 2 and not found.failed


def test_any_rate_and_channel_gives_the_same_place(talk, tmp_path):
    sound = soxr.resample(soundfile.read(talk)[0], RATE, 44_100)
    soundfile.write(stereo := tmp_path / "stereo.flac", np.stack([0 * sound, sound], axis=1), 44_100)
    hits = search(WORD, [talk, stereo], top=2, sample_rate=RATE).hits
    assert {hit.file for hit in hits} == {str(talk), str(stereo)} and hits[1].distance < 0.2
    assert hits[0].start == pytest.approx(hits[1].start, abs=0.05)


def test_cuts_show_neither_in_the_frames_nor_in_the_hits(talk, monkeypatch):
    expected, front_end = search(EXAMPLE, talk, top=2), load_front_end("learned")
    (samples,) = condition_recording(soundfile.read(talk, dtype="float32")[0][None], RATE, RATE)
    whole = front_end.stream().feed(np.pad(samples, (0, front_end.look_ahead)))
    monkeypatch.setattr(frames, "_PIECE_SAMPLES", 65 * front_end.hop - frames._OVERLAP_SAMPLES)  # cuts the word at 1 s
    blocks = [block for _, own in frames.FrameReader([str(talk)], None, Pool(), ignore_progress) for block in own]
    assert len(blocks[0]) == 65 and len(blocks) > 4
    np.testing.assert_allclose(np.concatenate(blocks), whole[:, : index.SEARCHED_SIZE], atol=2e-3, rtol=2e-3)
    assert [(hit.start, hit.end) for hit in search(EXAMPLE, talk, top=2)] == [(hit.start, hit.end) for hit in expected]


def test_memory_does_not_grow_with_the_recording(tmp_path, monkeypatch):
    def measure_peak_memory(seconds):
        soundfile.write(path := tmp_path / "long.wav", make_noise(seconds), RATE)
        tracemalloc.start()
        search(EXAMPLE, path)
        used = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return used

    monkeypatch.setattr(frames, "_PIECE_SAMPLES", 2 * RATE)
    monkeypatch.setattr("recognizer.parallel.get_core_count", lambda: 1)
    measure_peak_memory(1)
    assert measure_peak_memory(60) < measure_peak_memory(6) + 1e6  # its samples would take 3.5 MB more


def test_an_index_is_used_until_the_file_the_weights_or_the_index_change(talk, tmp_path, analyzed_files, monkeypatch):
    def is_analyzed():
        analyzed_files.clear()
        assert search(EXAMPLE, talk, index=tmp_path / "index") == expected
        return bool(analyzed_files)

    expected = search(EXAMPLE, talk)
    assert is_analyzed() and not is_analyzed()
    os.utime(talk, ns=(0, talk.stat().st_mtime_ns + 1000))
    assert not is_analyzed()  # its content is the same
    (entry_path,) = (tmp_path / "index").iterdir()
    intact = entry_path.read_bytes()
    for damaged in (intact[:100] + bytes(len(intact) - 100), intact[:-1] + bytes([intact[-1] ^ 1])):
        entry_path.write_bytes(damaged)
        assert is_analyzed() and entry_path.read_bytes() == intact
    for size in (1000, 0):
        os.truncate(entry_path, size)
        assert is_analyzed()
    monkeypatch.setattr(index, "get_fingerprint", lambda front_end: "other weights")
    assert is_analyzed() and list((tmp_path / "index").iterdir()) == [entry_path]
    with pytest.raises(RecognizerError, match="Cannot write the index"):
        search(EXAMPLE, talk, index=entry_path)


def test_two_files_of_one_size_and_time_that_swap_names_are_analysed_again(talk, tmp_path):
    soundfile.write(other := tmp_path / "other.wav", make_noise(6), RATE)
    shutil.copystat(talk, other)
    assert talk.stat().st_size == other.stat().st_size
    assert search(EXAMPLE, [talk, other], index=tmp_path / "index").hits[0].file == str(talk)
    talk.rename(tmp_path / "swap")
    other.rename(talk)
    (tmp_path / "swap").rename(other)
    assert search(EXAMPLE, [talk, other], index=tmp_path / "index").hits[0].file == str(other)


def test_a_file_that_changes_while_it_is_analysed_is_not_indexed(talk, tmp_path, monkeypatch):
    compute_frames = frames._compute_frames
    monkeypatch.setattr(
        frames, "_compute_frames", lambda piece: (soundfile.write(talk, make_noise(7), RATE), compute_frames(piece))[1]
    )
    search(EXAMPLE, talk, index=tmp_path / "index")
    assert list((tmp_path / "index").iterdir()) == []


@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGKILL], ids=lambda each: each.name)
def test_terminated_indexing_leaves_nothing_hidden_or_trusted(signal_number, run, talk, tmp_path):
    def search_until_signal():
        ranking._iter_windows = lambda file, blocks, overlap: [os.kill(os.getpid(), signal_number) for _ in blocks]
        exit_code = run("search", EXAMPLE, talk, "--index", "index").exit_code
        gc.collect()  # as at the interpreter's exit
        os._exit(exit_code)

    process = FORK.Process(target=search_until_signal)
    process.start()
    process.join()
    assert process.exitcode in (128 + signal.SIGTERM, -signal.SIGKILL)
    assert [path.suffix for path in (tmp_path / "index").iterdir()] == [".frames"] * (signal_number == signal.SIGKILL)
    assert search(EXAMPLE, talk, index=tmp_path / "index") == search(EXAMPLE, talk)
    assert len(list((tmp_path / "index").iterdir())) == 1


def test_clips_the_report_and_the_index_are_for_their_owner_alone(run, talk, tmp_path):
    (tmp_path / "hits.html").touch(0o644)
    assert run("search", EXAMPLE, talk, "--clips", "clips", "--report", "hits.html", "--index", "index").exit_code == 0
    written = [path for path in tmp_path.rglob("*") if path != talk]
    assert {path.suffix for path in written} == {"", ".wav", ".html", ".frames"}
    assert [path for path in written if path.stat().st_mode & 0o077] == []


def test_bad_files_stop_no_others_and_are_not_indexed(run, talk, tmp_path):
    (tmp_path / "empty.wav").touch()
    (tmp_path / "text.wav").write_text("no sound here")
    (tmp_path / "cut.wav").write_bytes(talk.read_bytes()[: 6 * RATE])
    names = ["empty.wav", "cut.wav", "missing.wav", "text.wav"]
    for _ in range(2):
        result = run("search", EXAMPLE, *names, "talk.wav", "--json", "--top", 3, "--index", "index")
        lines = parse_json_lines(result.stdout)
        assert result.exit_code == 1 and [line["file"] for line in lines if "error" in line] == names
        assert sorted(line["file"] for line in lines[4:]) == ["cut.wav", "talk.wav", "talk.wav"]
    assert list(lines[-1]) == ["file", "start", "end", "distance"] and len(list((tmp_path / "index").iterdir())) == 1


def test_progress_runs_to_its_end(talk):
    def progress(steps, total, label):
        for step in steps:
            shown.append(step / total)
            yield step

    shown = []
    search(EXAMPLE, talk, progress=progress)
    assert shown == sorted(shown) and shown[-1] > 0.99


def test_dask_gives_the_same_hits(talk):
    options = {"n_workers": 1, "processes": False, "protocol": "tcp://", "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**options) as cluster:
        assert search(EXAMPLE, talk, scheduler=cluster.scheduler_address) == search(EXAMPLE, talk)


def test_a_librarys_takes_are_examples(run, talk):
    run("enroll", "coffee", *list_take_paths("coffee", "bryce"))
    (row,) = csv.DictReader(run("search", "--word", "Coffee", talk, "--top", 1, "--csv").stdout.splitlines())
    assert float(row["start"]) == pytest.approx(2.5, abs=0.2)
    assert "tea" in run("search", "--word", "tea", talk).stderr


def test_textgrid_is_readable_and_agrees_with_the_labels(run, talk, tmp_path):
    shutil.copy(EXAMPLE, example := 'ŋa "kɛ".ogg')
    (tmp_path / "talk.TextGrid").write_bytes(run("search", example, talk, "--top", 2, "--textgrid").stdout_bytes)
    labels = [line.split("\t") for line in run("search", example, talk, "--top", 2, "--labels").stdout.splitlines()]
    [tier] = textgrid.openTextgrid("talk.TextGrid", includeEmptyIntervals=True).tiers
    intervals = [list(interval) for interval in tier.entries]
    assert [own for own in intervals if own[2]] == [[float(start), float(end), text] for start, end, text in labels]
    assert len(labels) == 2 and labels[0][2].startswith('ŋa "kɛ" #') and intervals[-1][1] == 6


def test_each_recording_gets_files_of_its_own_and_none_is_written_over(run, talk, tmp_path):
    (tmp_path / "in" / "b").mkdir(parents=True)
    for name in ("a.wav", "a.flac", "b/a.wav"):
        shutil.copy(talk, tmp_path / "in" / name)
    arguments = "search", EXAMPLE, "in", "--top", 6, "--labels", "--into", "out"
    assert run(*arguments).exit_code == 0 and run(*arguments).exit_code == 2
    written = {path.relative_to(tmp_path / "out").as_posix() for path in (tmp_path / "out").rglob("*.txt")}
    assert written == {"a.wav.txt", "a.flac.txt", "b/a.txt"}


def test_excerpts_are_the_recordings_own_samples(run, talk, tmp_path):
    sound, found = soundfile.read(talk, dtype="float32")[0], search(EXAMPLE, talk, top=5)
    for _, hit, start_s, excerpt in exports.iter_excerpts(exports.group_by_file(found), 1.5):
        np.testing.assert_array_equal(excerpt.samples, sound[round(start_s * RATE) : round((hit.end + 1.5) * RATE)])
    run("search", EXAMPLE, talk, "--top", 2, "--clips", "clips")
    clips = sorted((tmp_path / "clips").iterdir())
    assert len(clips) == 2 and clips[0].name == f"1_talk_{found.hits[0].start:.2f}s.wav"
    assert soundfile.info(clips[0]).duration == pytest.approx(found.hits[0].end - found.hits[0].start + 0.2)


def test_the_page_stands_alone_and_keeps_names_as_text(run, talk, tmp_path):
    run("search", shutil.copy(EXAMPLE, "<i>.ogg"), talk.rename(tmp_path / "<b>.wav"), "--top", 2, "--report", "r.html")
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert "<b>" not in page and "<i>" not in page and "&lt;b&gt;.wav" in page and str(tmp_path) not in page
    assert [source.split(";")[0] for source in re.findall(r'(?:src|href)="([^"]*)"', page)] == ["data:audio/wav"] * 5


@pytest.mark.parametrize(
    "options",
    [
        "",
        "-",
        "a --top 0",
        "a --json --csv",
        "a b --labels",
        "a --into x",
        "a --report r.txt",
        "a --report r.html --top 999",
    ],
)
def test_wrong_usage(run, options):
    assert run("search", EXAMPLE, *options.split()).exit_code == 2


def test_only_files_are_searched():
    for examples, paths in (([], "a.wav"), (EXAMPLE, []), (EXAMPLE, [mix_with_noise(1)])):
        with pytest.raises(SettingError):
            search(examples, paths)
