import threading
from types import SimpleNamespace

from driftseal.infra.evidence.overlap import overlapped


def test_calls_to_a_remote_store_wait_together_and_keep_their_order():
    together = threading.Barrier(8, timeout=30)

    def call(number):
        together.wait()
        return -number

    remote = SimpleNamespace(is_remote=True)
    assert overlapped(remote, call, range(8)) == [-number for number in range(8)]
