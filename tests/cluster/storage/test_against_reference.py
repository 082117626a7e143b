from tests.support.storage.checks import on_disk
from tests.support.storage.reference import check_against_reference
from tests.support.waiting import wait_until


def test_random_operations_agree_with_a_dict_across_restarts(make_cluster):
    cluster = make_cluster(datanodes=1)
    restarts = []

    def restart():
        restarts.append(cluster.kill("namenode"))
        cluster.revive("namenode")

    check_against_reference(cluster.client, restart, examples=8, restarts=1)
    assert restarts
    wait_until(lambda: not on_disk(cluster))
