"""The NameNode's storage calls."""

from collections.abc import Callable
from typing import Any

from flask import Flask

from dfs import wire
from dfs.heartbeat import Heartbeat, Register
from dfs.net.app import answer, request_id
from namenode.cluster import Cluster
from namenode.files import Files


def add_routes(app: Flask, cluster: Cluster, files: Files) -> None:
    def once(change: Callable[[Any, str | None], object]) -> Callable[[Any], object]:
        return lambda call: change(call, request_id())

    answer(app, wire.Stat, files.stat)
    answer(app, wire.List, files.list_page)
    answer(app, wire.Summarize, files.summarize)
    answer(app, wire.ListTrash, files.list_trash)
    answer(app, wire.Open, files.open)
    answer(app, wire.Locate, lambda call: cluster.locate(call.blocks))

    answer(app, wire.MakeDirectories, once(files.make_directories))
    answer(app, wire.Rename, once(files.rename))
    answer(app, wire.RenameAll, once(files.rename_all))
    answer(app, wire.SetAttributes, once(files.set_attributes))
    answer(app, wire.Delete, once(files.delete))
    answer(app, wire.Restore, once(files.restore))
    answer(app, wire.EmptyTrash, once(files.empty_trash))

    answer(app, wire.Allocate, once(files.allocate))
    answer(app, wire.Stage, once(files.stage))
    answer(app, wire.Publish, once(files.publish))
    answer(app, wire.RenewLease, lambda call: files.renew_lease(call.upload))
    answer(app, wire.Abort, lambda call: files.abort(call.upload))

    answer(app, Register, cluster.register)
    answer(app, Heartbeat, cluster.heartbeat)
    answer(app, wire.Status, lambda _: cluster.status())
    answer(app, wire.Notices, lambda call: cluster.notices(call.after))
    answer(app, wire.FindCorrupt, lambda call: cluster.find_corrupt(call.block_ids))
    answer(app, wire.Decommission, cluster.decommission)
    answer(app, wire.Balance, lambda call: cluster.balance(call.threshold))
    answer(app, wire.AcceptMetadata, lambda _: cluster.accept_metadata())
