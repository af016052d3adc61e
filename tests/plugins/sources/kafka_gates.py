"""Brokers on the loopback interface that let nobody in. librdkafka's mock has no TLS or SASL."""

import contextlib
import socketserver
import ssl
import struct
import subprocess
import threading

SASL_HANDSHAKE, API_VERSIONS, SASL_AUTHENTICATE = 17, 18, 36
UNSUPPORTED_VERSION, AUTHENTICATION_FAILED = 35, 58
# Each request's key, and its least and greatest version.
_VERSIONS = [(SASL_HANDSHAKE, 0, 1), (API_VERSIONS, 0, 0), (SASL_AUTHENTICATE, 0, 0)]


def refusing_logins(hang_ups=0):
    """It answers as Kafka does to a wrong password. First it hangs up on so many handshakes."""
    left = iter(range(hang_ups, 0, -1))

    def talk(gate, connection):
        with connection.makefile("rb") as requests:
            while size := int.from_bytes(requests.read(4)):
                key, version, number = struct.unpack_from(">hhi", requests.read(size))
                if key == SASL_HANDSHAKE and next(left, 0):
                    return
                gate.refusals += key == SASL_AUTHENTICATE
                answer = struct.pack(">i", number) + _answer(key, version)
                connection.sendall(struct.pack(">i", len(answer)) + answer)

    return _listening(talk)


def untrusted(folder):
    """It offers TLS, with a certificate that it signed itself."""
    key, certificate = folder / "key.pem", folder / "certificate.pem"
    command = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost"
    subprocess.run([*command.split(), "-keyout", key, "-out", certificate], check=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    return _listening(lambda _, connection: context.wrap_socket(connection, True).close())


def _answer(key, version):
    if key == API_VERSIONS:
        listed = b"".join(struct.pack(">hhh", *versions) for versions in _VERSIONS)
        return struct.pack(">hi", UNSUPPORTED_VERSION if version else 0, len(_VERSIONS)) + listed
    if key == SASL_HANDSHAKE:
        return struct.pack(">hi", 0, 1) + _text(b"PLAIN")
    reason = _text(b"Authentication failed: Invalid username or password")
    return struct.pack(">h", AUTHENTICATION_FAILED) + reason + bytes(4)


def _text(value):
    return struct.pack(">h", len(value)) + value


@contextlib.contextmanager
def _listening(talk):
    def handle(connection, _, gate):
        with contextlib.suppress(OSError):
            talk(gate, connection)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), handle) as gate:
        gate.daemon_threads, gate.refusals = True, 0
        gate.address = f"127.0.0.1:{gate.server_address[1]}"
        threading.Thread(target=gate.serve_forever, args=[0.02]).start()
        try:
            yield gate
        finally:
            gate.shutdown()
