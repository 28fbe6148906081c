import gc

import pytest

from irval.read.log.inputs import scan_text
from irval.triage import batch
from irval.triage.cache import VerdictCache, fingerprint
from irval.triage.memory import collecting_between_shaders
from irval.triage.pool import Pool
from irval.triage.verdict import Options, judge
from tests.triage.logs import BAD, dump, irval_process, long_log


@pytest.fixture
def judged(monkeypatch):
    """The dumps that were really checked in this process."""
    sources = []
    monkeypatch.setattr(batch, "judge", lambda source, options: sources.append(source) or judge(source, options))
    return sources


def checked(sources, jobs=1):
    with Pool(jobs, Options()) as pool:
        yield from batch.check_dumps(sources, pool)


def test_a_repeated_dump_is_checked_once_and_its_diagnostics_move_with_it(judged):
    broken = dump("32 %2 = iadd %0.y, %1", more=["some other thread's output", "32 %3 = ineg ,"])
    quoted = "".join(f"[ 12.5] > {line}\n" for line in broken.splitlines())
    sources = [*scan_text(broken + "noise\n" * 5 + broken), *scan_text(quoted)]
    verdicts = [result.verdict for result in checked(sources)]
    assert judged == [sources[0], sources[2]]
    assert verdicts == [judge(source, Options()) for source in sources]
    assert len({verdict.diagnostics for verdict in verdicts}) == 3


def test_the_cache_drops_what_was_used_longest_ago():
    cache = VerdictCache(capacity=1600)
    sources = list(scan_text("".join(dump(constant=n) for n in range(4))))
    for source in sources:
        cache.put(fingerprint(source), source, judge(source, Options()))
        cache.get(fingerprint(sources[0]), sources[0])
    assert [fingerprint(source) in cache for source in sources] == [True, False, True, True]


def test_a_small_input_starts_no_workers(judged):
    sources = list(scan_text(long_log(5)))
    list(checked(sources, jobs=2))
    assert judged == sources


def test_workers_do_the_checking_and_give_the_same_verdicts(judged, monkeypatch):
    monkeypatch.setattr(batch, "_LINES_ALONE", 1)
    monkeypatch.setattr(batch, "_BATCH_LINES", 1000)
    sources = list(scan_text(long_log(130)))
    parallel = list(checked(sources, jobs=2))
    assert judged == sources[:1]
    assert parallel == list(checked(sources))


def test_output_does_not_depend_on_the_number_of_jobs(save):
    paths = save(long_log(60)), "missing.log", save(dump(BAD) + long_log(40), "b.log")
    one, two = (irval_process("check", "-j", jobs, *paths) for jobs in (1, 2))
    assert one.returncode == 1
    assert (one.returncode, one.stdout, one.stderr) == (two.returncode, two.stdout, two.stderr)


def test_dumps_are_read_as_they_are_needed():
    sources = scan_text(dump() * 3)
    next(checked(sources))
    assert len(list(sources)) == 2


def test_dead_shaders_are_freed_though_the_collector_is_paused():
    with collecting_between_shaders():
        for source in scan_text(long_log(120, padding=200)):
            judge(source, Options())
        assert not gc.isenabled()
        assert sum(type(each).__name__ == "Function" and hasattr(each, "end_block") for each in gc.get_objects()) < 60
    assert gc.isenabled()


def test_a_verdict_larger_than_the_cache_is_not_kept():
    cache = VerdictCache(capacity=10)
    (source,) = scan_text(dump(BAD))
    cache.put(b"key", source, judge(source, Options()))
    assert cache.get(b"key", source) is None


def test_dumps_that_differ_only_in_their_hash_share_a_verdict_but_not_the_hash():
    hashes = ["{0x1234, 0x1}", "{0xabcd, 0x2}"]
    sources = list(scan_text("".join(dump(header=[f"source_blake3: {each}"]) for each in hashes)))
    assert fingerprint(sources[0]) == fingerprint(sources[1])
    assert [verdict.identity.source_hash for _, verdict in checked(sources)] == hashes
