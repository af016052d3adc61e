"""librdkafka's mock cluster on the loopback interface, with the controls of its C interface."""

import ctypes
import json

from confluent_kafka import Consumer, KafkaError, Producer, TopicPartition, cimpl

from streamlearn import Request
from streamlearn_plugins.sources.kafka import kafka

PARTITIONS = 4
FETCH, FIND_COORDINATOR = 1, 10

# The extension's handle also finds the symbols of the librdkafka that it is linked to.
_LIBRARY = ctypes.CDLL(cimpl.__file__)
_PRODUCER, _BROKER = 0, 1


def _call(name, *arguments):
    function = getattr(_LIBRARY, f"rd_kafka_{name}")
    function.restype = ctypes.c_void_p
    return ctypes.c_void_p(function(*arguments))


class Cluster:
    """One broker, which makes a topic when its `producer` first writes to it."""

    def __init__(self):
        settings = _call("conf_new")
        _call("conf_set", settings, b"log_level", b"0", None, ctypes.c_size_t(0))
        self._host = _call("new", _PRODUCER, settings, None, ctypes.c_size_t(0))
        self._mock = _call("mock_cluster_new", self._host, 1)
        self.address = ctypes.string_at(_call("mock_cluster_bootstraps", self._mock)).decode()
        assert self.address.startswith("127.0.0.1:")
        self._connect()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        del self.producer
        _call("mock_cluster_destroy", self._mock)
        _call("destroy", self._host)

    def name_controller(self):
        """As a real cluster does. Only then can a topic's id be had."""
        self._control("set_controller_id", _BROKER)

    def stop(self):
        self._control("broker_set_down", _BROKER)

    def start(self):
        self._control("broker_set_up", _BROKER)

    def delay(self, seconds):
        self._control("broker_set_rtt", _BROKER, round(seconds * 1000))

    def fail(self, request, *codes):
        """Answer the next requests of this kind with these errors."""
        errors = (ctypes.c_int * len(codes))(*codes)
        self._control("push_request_errors_array", request, ctypes.c_size_t(len(codes)), errors)

    def create(self, topic, partitions=PARTITIONS):
        self._control("topic_create", topic.encode(), partitions, 1)

    def make_anew(self, topic):
        self._control("topic_delete", topic.encode())
        self.create(topic)
        self._connect()

    def send(self, topic, values, partition=None):
        for at, value in enumerate(values):
            text = json.dumps(value) if isinstance(value, dict) else value
            to = at % PARTITIONS if partition is None else partition
            self.producer.produce(topic, text, key=f"key{at}", partition=to)
        assert self.producer.flush(10) == 0

    def size(self, topic):
        consumer = self._consumer()
        places = (TopicPartition(topic, partition) for partition in range(PARTITIONS))
        try:
            return sum(consumer.get_watermark_offsets(place, timeout=10)[1] for place in places)
        finally:
            consumer.close()

    def read(self, topic):
        """Each message's value, with its `key`, and the partition that it is `held_in`."""
        consumer, messages, ended = self._consumer(), [], 0
        try:
            consumer.assign([TopicPartition(topic, at, 0) for at in range(PARTITIONS)])
            while ended < PARTITIONS:
                message = consumer.poll(10)
                if message.error():
                    assert message.error().code() == KafkaError._PARTITION_EOF
                    ended += 1
                else:
                    place = {"key": message.key().decode(), "held_in": message.partition()}
                    messages.append(place | json.loads(message.value()))
        finally:
            consumer.close()
        return messages

    def overflow(self, topic, partition):
        """A partition keeps about 5 MB, so this pushes out its older messages."""
        self.send(topic, [{"id": "filler", "y": 1e6, "pad": "x" * 900_000}] * 7, partition)

    def spec(self, topic, *more):
        return ",".join([f"kafka:{topic}", f"brokers={self.address}", *more])

    def open(self, topic, request=None, **options):
        source = kafka(topic, self.address, **{"until": "end", **options})
        return source.open(Request(**{"target": "y", **(request or {})}))

    def _connect(self):
        options = {"log_level": 0, "linger.ms": 0, "reconnect.backoff.max.ms": 200}
        self.producer = Producer({"bootstrap.servers": self.address, **options})

    def _control(self, name, *arguments):
        _call(f"mock_{name}", self._mock, *arguments)

    def _consumer(self):
        options = {"group.id": "test", "enable.partition.eof": True, "fetch.wait.max.ms": 10}
        return Consumer({"bootstrap.servers": self.address, "enable.auto.commit": False, **options})
