"""One Kafka broker on the loopback address, with a listener for each way of logging in."""

import contextlib
import hashlib
import itertools
import subprocess
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import servers
from confluent_kafka import KafkaException, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic

POM = Path(__file__).with_name("pom.xml")
LISTENERS = ["PLAINTEXT", "SSL", "SASL_SSL", "CONTROLLER"]
USER, PASSWORD = "reader", "open-sesame"
MODULES = "org.apache.kafka.common.security"


def jars() -> Path:
    folder = servers.CACHE / "kafka-jars" / hashlib.sha256(POM.read_bytes()).hexdigest()
    if not folder.exists():
        copy = ["dependency:copy-dependencies", f"-DoutputDirectory={folder}.partial"]
        subprocess.run(["mvn", "--quiet", "--batch-mode", "-f", POM, *copy], check=True)
        folder.with_suffix(".partial").rename(folder)
    return folder


def make_certificates(folder: Path) -> None:
    """An authority, which signs for the broker and for a client, and a stranger who signs for nobody."""

    def openssl(words: str) -> None:
        subprocess.run(["openssl", *words.split()], cwd=folder, check=True, capture_output=True)

    for name in ("authority", "stranger", "broker", "client"):
        new = f"-newkey rsa:2048 -nodes -subj /CN={name} -keyout {name}.key -out {name}.pem"
        signed = "-CA authority.pem -CAkey authority.key -addext subjectAltName=IP:127.0.0.1"
        signed += " -addext basicConstraints=CA:FALSE"
        openssl(f"req -x509 {new} {signed if name in ('broker', 'client') else ''}")
        openssl(f"pkcs12 -export -in {name}.pem -inkey {name}.key -out {name}.p12 -passout pass:{PASSWORD}")


class Broker:
    def __init__(self, folder: Path):
        self.folder, self.ports = folder, dict(zip(LISTENERS, servers.free_ports(4), strict=True))
        self.address = self.at("PLAINTEXT")
        make_certificates(folder)
        sasl = "listener.name.sasl_ssl"
        settings = {
            "process.roles": "broker,controller",
            "node.id": 1,
            "controller.quorum.voters": f"1@{self.at('CONTROLLER')}",
            "controller.listener.names": "CONTROLLER",
            "listeners": ",".join(f"{name}://{self.at(name)}" for name in LISTENERS),
            "listener.security.protocol.map": "CONTROLLER:PLAINTEXT," + ",".join(f"{n}:{n}" for n in LISTENERS[:3]),
            "log.dirs": folder / "data",
            "auto.create.topics.enable": "false",
            "log.retention.ms": -1,
            "log.cleaner.backoff.ms": 200,
            "log.cleaner.dedupe.buffer.size": 4 << 20,
            "broker.session.timeout.ms": 4000,
            "broker.heartbeat.interval.ms": 500,
            "offsets.topic.num.partitions": 1,
            "offsets.topic.replication.factor": 1,
            "transaction.state.log.num.partitions": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            "ssl.keystore.type": "PKCS12",
            "ssl.keystore.location": folder / "broker.p12",
            "ssl.keystore.password": PASSWORD,
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": folder / "authority.pem",
            "listener.name.ssl.ssl.client.auth": "required",
            "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-512",
            f"{sasl}.plain.sasl.jaas.config": f'{MODULES}.plain.PlainLoginModule required user_{USER}="{PASSWORD}";',
            f"{sasl}.scram-sha-512.sasl.jaas.config": f"{MODULES}.scram.ScramLoginModule required;",
        }
        self.settings = folder / "server.properties"
        self.settings.write_text("".join(f"{name}={value}\n" for name, value in settings.items()))
        self.java = ["java", "-Xmx400m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp", f"{jars()}/*"]
        login = f"SCRAM-SHA-512=[name={USER},password={PASSWORD}]"
        formatting = ["format", "-t", "AtollTestsAtollTestsAA", "-c", self.settings, "--add-scram", login]
        subprocess.run([*self.java, "kafka.tools.StorageTool", *formatting], check=True, stdout=subprocess.DEVNULL)
        self.admin = AdminClient(self.client_settings())
        self.life, self.numbers = contextlib.ExitStack(), itertools.count()

    def at(self, listener: str) -> str:
        return f"127.0.0.1:{self.ports[listener]}"

    def client_settings(self, **more: Any) -> dict[str, Any]:
        quick = {"bootstrap.servers": self.address, "log_level": 0, "reconnect.backoff.max.ms": 500}
        return quick | {name.replace("_", "."): value for name, value in more.items()}

    def start(self) -> None:
        command = [*self.java, "kafka.Kafka", str(self.settings)]
        self.process = self.life.enter_context(servers.running(command, self.is_up))

    def kill(self) -> None:
        self.life.close()

    def is_up(self) -> bool:
        with contextlib.suppress(KafkaException):
            topics = self.admin.list_topics(timeout=1).topics.values()
            return all(partition.leader == 1 for topic in topics for partition in topic.partitions.values())
        return False

    def create(self, name: str | None = None, partitions: int = 3, settings: dict[str, str] | None = None) -> str:
        name = name or f"topic-{next(self.numbers)}"
        self.admin.create_topics([NewTopic(name, partitions, config=settings or {})])[name].result()
        self.wait_for(name, partitions)
        return name

    def delete(self, topic: str) -> None:
        self.admin.delete_topics([topic])[topic].result()
        self.wait_for(topic, 0)

    def wait_for(self, topic: str, partitions: int) -> None:
        while len(getattr(self.admin.list_topics(timeout=60).topics.get(topic), "partitions", [])) != partitions:
            time.sleep(0.05)
        # The partitions are announced just before their logs are opened.
        time.sleep(0.3)

    def remove_before(self, topic: str, partition: int, offset: int) -> None:
        for removal in self.admin.delete_records([TopicPartition(topic, partition, offset)]).values():
            removal.result()

    def producer(self, **settings: Any) -> Producer:
        return Producer(self.client_settings(enable_idempotence=True, **settings))

    def send(self, topic: str, values: Iterable[object], producer: Producer | None = None, **fields: Any) -> None:
        """Each value as text, under itself as the key unless another is given."""
        producer = self.producer() if producer is None else producer
        failures = []
        for value in values:
            record = {"key": str(value), "value": None if value is None else str(value)} | fields
            producer.produce(topic, on_delivery=lambda error, _: failures.extend(filter(None, [error])), **record)
        assert producer.flush(60) == 0 and not failures, failures
