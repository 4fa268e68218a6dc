import socket

import pytest

import ferry
from support import noise


@pytest.mark.parametrize(("setting", "protection"), [("encrypt", "TLS"), ("checksums", "checksums")])
def test_a_demand_protects_the_session(setting, protection, capfd):
    with ferry.Agent(transports="tcp", **{setting: True}) as a, ferry.Agent(log="info") as b:
        sent, got = bytearray(noise(1 << 20)), bytearray(1 << 20)
        a.connect(b.ticket).read(a.register(got), b.register(sent))
        assert got == sent
    assert f"protection={protection}\n" in capfd.readouterr().err


def test_each_tls_file_is_passed_on(tmp_path):
    (tmp_path / "cert").touch()
    with pytest.raises(ferry.InvalidError, match="absent-key"):
        ferry.Agent(tls_cert=tmp_path / "cert", tls_key=tmp_path / "absent-key", tls_ca="ca")


def test_the_socket_folder_is_left_empty(tmp_path_factory):
    folder = tmp_path_factory.mktemp("s")
    with ferry.Agent(socket_dir=folder):
        assert [path.is_socket() for path in folder.iterdir()] == [True]
    assert not list(folder.iterdir())


def test_peers_dial_the_advertised_address():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        with (
            ferry.Agent(transports="tcp") as a,
            ferry.Agent(advertise=[address]) as b,
            pytest.raises(ferry.UnreachableError, match=address),
        ):
            a.connect(b.ticket)
