"""A state machine that holds a cluster to a file system made of one dict."""

import itertools

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from dfs import wire
from dfs.errors import (
    ExistsError,
    InvalidError,
    IsDirectoryError,
    NotDirectoryError,
    NotEmptyError,
    NotFoundError,
)

FOLDER = None
# `a` begins `a%`, which SQL's LIKE would match to more, and sorts on the other side of `a/`.
PATHS = st.lists(st.sampled_from(["a", "a%", "é"]), min_size=1, max_size=3).map(tuple)
REFUSALS = (
    ExistsError,
    InvalidError,
    IsDirectoryError,
    NotDirectoryError,
    NotEmptyError,
    NotFoundError,
)


class Reference:
    """Paths are tuples. An operation that raises may leave `tree` half changed."""

    def __init__(self):
        self.tree, self.trash = {(): FOLDER}, []

    def below(self, top, tree=None):
        tree = self.tree if tree is None else tree
        return {path[len(top) :]: tree[path] for path in tree if path[: len(top)] == top}

    def need_parents(self, path, create=True):
        for parent in (path[:depth] for depth in range(len(path))):
            if parent not in self.tree and not create:
                raise NotFoundError
            if self.tree.setdefault(parent, FOLDER) is not FOLDER:
                raise NotDirectoryError

    def mkdir(self, path, parents):
        if self.tree.get(path) is not FOLDER:
            raise ExistsError
        self.need_parents(path, parents)
        self.tree[path] = FOLDER

    def write(self, path, data, mode):
        self.need_parents(path)
        if path in self.tree and self.tree[path] is FOLDER:
            raise IsDirectoryError
        if path in self.tree and mode == "create":
            raise ExistsError
        self.tree[path] = self.tree.get(path, b"") + data if mode == "append" else data

    def rename(self, source, target, overwrite, parents):
        if source not in self.tree:
            raise NotFoundError
        if source == target:
            return
        is_folder = self.tree[source] is FOLDER
        if is_folder and target[: len(source)] == source:
            raise InvalidError
        if target in self.tree and (is_folder or not overwrite):
            raise ExistsError
        if target in self.tree and self.tree[target] is FOLDER:
            raise IsDirectoryError
        self.need_parents(target, parents)
        self.put(target, self.take(source, self.tree))

    def delete(self, path, recursive, trash):
        if path not in self.tree:
            raise NotFoundError
        if not recursive and len(self.below(path)) > 1:
            raise NotEmptyError
        taken = self.take(path, self.tree)
        if trash:
            self.trash.append({path + rest: data for rest, data in taken.items()})

    def restore(self, path):
        found = [deleted for deleted in self.trash if path in deleted]
        if not found:
            raise NotFoundError
        if path in self.tree:
            raise ExistsError
        self.need_parents(path)
        self.put(path, self.take(path, found[-1]))

    def take(self, top, tree):
        return {rest: tree.pop(top + rest) for rest in self.below(top, tree)}

    def put(self, top, entries):
        self.tree |= {top + rest: data for rest, data in entries.items()}


def check_against_reference(client, restart, *, examples, restarts):
    """Random operations, with up to `restarts` calls of `restart()` in each example."""
    numbers = itertools.count()

    class Machine(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            self.reference, self.restarts = Reference(), 0
            self.root = f"/example-{next(numbers)}"
            client.mkdir(self.root)

        def name(self, path):
            return "/".join([self.root, *path])

        def pick(self, data, known=None):
            """Mostly a path that exists, since few random ones do."""
            known = sorted(set(self.reference.tree if known is None else known) - {()})
            return data.draw(st.one_of(*[st.sampled_from(known)] * 2, PATHS) if known else PATHS)

        def compare(self, operation, *arguments, **options):
            before = dict(self.reference.tree)
            expected = _refusal(getattr(self.reference, operation), *arguments, **options)
            if expected:
                self.reference.tree = before
            named = [self.name(each) if isinstance(each, tuple) else each for each in arguments]
            assert _refusal(getattr(client, operation), *named, **options) == expected

        @rule(path=PATHS, parents=st.booleans())
        def mkdir(self, path, parents):
            self.compare("mkdir", path, parents=parents)

        @rule(data=st.data(), mode=st.sampled_from(["create", "overwrite", "append"]))
        def write(self, data, mode):
            self.compare("write", self.pick(data), data.draw(st.binary(max_size=20)), mode)

        @rule(data=st.data(), overwrite=st.booleans(), parents=st.booleans())
        def rename(self, data, overwrite, parents):
            source, target = self.pick(data), data.draw(PATHS)
            self.compare("rename", source, target, overwrite=overwrite, parents=parents)

        @rule(data=st.data(), recursive=st.booleans(), trash=st.booleans())
        def delete(self, data, recursive, trash):
            self.compare("delete", self.pick(data), recursive=recursive, trash=trash)

        @rule(data=st.data())
        def restore(self, data):
            self.compare("restore", self.pick(data, itertools.chain(*self.reference.trash)))

        @precondition(lambda self: self.restarts < restarts and len(self.reference.tree) > 3)
        @rule()
        def restart(self):
            self.restarts += 1
            restart()

        @invariant()
        def agrees(self):
            expected = sorted(self.reference.tree.items())[1:]
            listed = list(client.listdir(self.root, recursive=True))
            files = client.read_many(each.path for each in listed if not each.is_directory)
            contents = {status.path: b"".join(pieces) for status, pieces in files}
            found = [(each.path, contents.get(each.path)) for each in listed]
            assert found == [(self.name(path), data) for path, data in expected]
            summary = client.summarize(self.root)
            assert (summary.files, summary.size_bytes) == (
                len(contents),
                sum(map(len, contents.values())),
            )

        def teardown(self):
            client.delete(self.root, recursive=True, trash=False)
            client.namenode.call(wire.EmptyTrash())

    budget = settings(
        max_examples=examples,
        stateful_step_count=30,
        deadline=None,
        derandomize=True,
        database=None,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(Machine, settings=budget)


def _refusal(work, *arguments, **options):
    try:
        work(*arguments, **options)
    except REFUSALS as error:
        return type(error)
    return None
