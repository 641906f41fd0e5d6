import threading
import time

from driftseal.evidence.overlap import overlapped


def test_after_a_slow_call_the_rest_wait_together_and_keep_their_order():
    together = threading.Barrier(8, timeout=30)

    def call(number):
        together.wait() if number else time.sleep(0.02)
        return -number

    assert overlapped(call, range(9)) == [-number for number in range(9)]
