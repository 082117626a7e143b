from mapreduce.history import AttemptRecord, JobHistory, JobStatus, StageStatus
from mapreduce.protocol import HotKey
from mapreduce.tools.advice import advise

MIB = 1 << 20


def advice(records=4_000_000, keys=3_000_000, hot=10, reducers=4, combines=False, **last_map):
    """Four maps and some reducers of a second each. `last_map` changes the last `count` maps."""
    count, outputs = last_map.pop("count", 1), last_map.pop("outputs", keys)
    state = last_map.pop("state", "succeeded")
    mapped = {"shuffle_bytes": 3 * records, "combine_input_records": records * combines}
    usual = {"input_bytes": 64 * MIB, "locality": "node", "counters": mapped}
    usual |= {"started_s": 0, "ended_s": 1}
    maps = [
        AttemptRecord("", 0, 0, task, "dn1", winner=True, **usual | changes)
        for task, changes in enumerate([{}] * (4 - count) + [last_map] * count)
    ]
    start_s = maps[-1].ended_s
    totals = {"input_records": records, "input_groups": keys, "output_records": outputs}
    share = {f"reduce_{name}": total // reducers for name, total in totals.items()}
    alike = {"ended_s": start_s + 1, "counters": share, "hot_key": HotKey("'the'", hot)}
    reduces = [
        AttemptRecord("", 1, 0, task, "dn1", start_s, MIB, winner=True, **alike)
        for task in range(reducers)
    ]
    stages = [
        StageStatus(name, at, 0, 4, 4, 0, 1, 0, 1) for at, name in enumerate(["map", "reduce"])
    ]
    status = JobStatus("", "", state, "", 0, start_s + 1, stages, {"reduce_input_records": records})
    return advise(JobHistory(status, maps + reduces))


def test_a_healthy_job_and_a_failed_one_get_none():
    assert advice() is None
    assert advice(hot=3_000_000, state="failed") is None


def test_a_hot_key_matters_when_it_unbalances_the_reducers_of_a_large_job():
    assert advice(hot=2_400_000).startswith("Key 'the' has 60% of the 4,000,000 records of reduce")
    assert advice(hot=800_000) is None
    assert advice(hot=2_400_000, reducers=1) is None
    assert advice(records=1000, keys=8, hot=900) is None


def test_a_straggler_matters_when_the_job_waited_for_it():
    assert "map task 3 took 9.0 s on dn1, and the others about 1.0 s" in advice(ended_s=9)
    assert "It read 640.0 MiB to their 64.0 MiB" in advice(ended_s=9, input_bytes=640 * MIB)
    assert advice(ended_s=2.5) is None
    assert advice(ended_s=9, started_s=8) is None


def test_a_combiner_is_advised_only_where_there_is_none_and_it_would_shrink_the_shuffle():
    assert "for 100 keys" in advice(keys=100) and "about 400 records" in advice(keys=100)
    assert advice(keys=100, combines=True) is None
    assert advice(keys=100, outputs=4_000_000) is None
    assert advice(keys=100, records=250_000) is None


def test_locality_matters_when_much_of_a_large_input_travelled():
    assert "50% of the input (128.0 MiB)" in advice(locality="rack", count=2)
    assert advice(locality="remote") is None
    assert advice(locality="remote", count=4, input_bytes=MIB) is None
    assert advice(locality=None, count=4) is None
