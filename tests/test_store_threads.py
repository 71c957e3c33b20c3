"""A writer whose pool takes a task and then fails, as it does while it starts a thread."""

import os
from contextlib import closing

import pytest

import stoker
from stoker._store.disk import Disk
from stoker._zarr.metadata import Place
from stores import assert_holds, make, rows


def fail_after_queueing(destination, error):
    queued = []

    def submit(task, *arguments):
        queued.append(lambda: task(*arguments))
        raise error

    destination._pool.submit = submit
    return queued


@pytest.mark.parametrize(("error", "runs"), [(RuntimeError, 1), (KeyboardInterrupt, 0)])
def test_no_write_runs_after_it_was_given_up(tmp_path, error, runs):
    ran = []
    with closing(Disk(Place(str(tmp_path)), fsync=False)) as destination:
        queued = fail_after_queueing(destination, error)
        try:
            destination._start(lambda: ran.append(True))
            destination._finish()
        except KeyboardInterrupt:
            destination.discard()
        queued[0]()
    assert len(ran) == runs


def test_a_commit_without_threads_closes_no_file_twice(tmp_path, monkeypatch):
    with stoker.Store(make(tmp_path, 2, fsync=False), "a") as store:
        queued = fail_after_queueing(store._writer._destination, RuntimeError)
        store.append(rows([2]))
    closed = []
    with monkeypatch.context() as patch:
        patch.setattr(os, "close", closed.append)
        for task in queued:
            task()
    assert not closed
    assert_holds(stoker.Store(tmp_path), range(3))
