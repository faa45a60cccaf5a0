import multiprocessing
import os

import filelock

from vidlabel_data.files.locks import locked

FORK = multiprocessing.get_context("fork")


def test_a_lock_is_freed_when_its_holder_dies_though_its_worker_lives(tmp_path):
    """Before filelock 3.30, a forked worker kept the lock."""
    started, done = FORK.Semaphore(0), FORK.Semaphore(0)

    def work():
        started.release()
        done.acquire(timeout=60)

    def hold_and_die():
        with locked(tmp_path / "lock"):
            FORK.Process(target=work).start()
            os._exit(0)

    holder = FORK.Process(target=hold_and_die)
    holder.start()
    try:
        assert started.acquire(timeout=60)
        holder.join()
        with filelock.FileLock(tmp_path / "lock", timeout=0) as lock:
            assert lock.is_locked
    finally:
        done.release()
