"""A real cluster's replicas, as its NameNode tells of them and as its disks hold them."""

from dfs.client.fsck import check_files
from tests.support.waiting import wait_until


def blocks_of(cluster, path):
    return [each.block for each in next(cluster.client.locate([path])).blocks]


def holders(cluster, path):
    """For each block, the nodes that the NameNode would send a reader to."""
    located = next(cluster.client.locate([path])).blocks
    return [{node.id for node in each.datanodes} for each in located]


def states(cluster):
    return {node.id: node.state for node in cluster.client.status().datanodes}


def replica_file(cluster, node, block):
    return cluster.directory(node) / "replicas" / block.id


def on_disk(cluster):
    """(node, folder, name) for every replica: good, corrupt or unfinished."""
    return {
        (node, folder, path.name)
        for node in cluster.datanodes
        for folder in ("replicas", "corrupt", "incoming")
        for path in (cluster.directory(node) / folder).iterdir()
    }


def wait_until_tidy(cluster):
    """Until each block has exactly its replicas, all verified, and the disks hold nothing else."""

    def is_tidy():
        expected = set()
        for file in check_files(cluster.client, "/"):
            for block in file.blocks:
                if len(block.datanodes) != file.status.replication:
                    return False
                expected |= {(node, "replicas", block.id) for node in block.datanodes}
        return on_disk(cluster) == expected

    wait_until(is_tidy, "replicas to be repaired, trimmed and reclaimed")
