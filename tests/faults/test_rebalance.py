from contextlib import closing

from tests.support.machine import eventually


def test_a_partition_that_was_taken_away_during_long_work_is_read_when_it_comes_back(real_site):
    log = real_site.log
    topic = real_site.log.topics.windows

    def partitions_read_by(reader, meanwhile=lambda: None):
        meanwhile()
        for partition in (0, 1):
            real_site.write(None, [b"record"], topic, partition)
        return {batch.partition for batch in reader.poll(0.1)}

    with closing(log.reader("workers", [topic])) as busy:
        eventually(lambda: partitions_read_by(busy) == {0, 1})
        with closing(log.reader("workers", [topic])) as rival:
            eventually(lambda: partitions_read_by(rival, busy.hold))
            busy.poll(0)
        eventually(lambda: partitions_read_by(busy) == {0, 1}, 30)
