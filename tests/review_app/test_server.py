"""The `serve` command, and recovery from kills and crashes."""

import datetime
import socket
from contextlib import closing

import psutil
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from review_builders import (
    CASE_FORM,
    PASSWORD,
    AppClient,
    find_hidden_value,
    list_scratch_directories,
    run_server_process,
    run_server_thread,
    wait_until,
)

import gazefold
from gazefold.review_app import scoring, server
from gazefold.review_app.store import Store


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.1", "clinic.example", "127.0.0.1.example"])
def test_non_loopback_host_without_tls_is_rejected_before_binding(host, tmp_path, monkeypatch):
    monkeypatch.setattr(server, "open_listener", lambda *_: pytest.fail("the socket was bound"))
    with pytest.raises(gazefold.InputError, match="--tls-cert"):
        gazefold.serve(tmp_path / "data", tmp_path / "key", host=host)
    assert list(tmp_path.iterdir()) == []


def test_tls_sets_secure_cookie_and_second_server_is_rejected(tmp_path):
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=localhost")
    today = datetime.datetime.now(datetime.UTC)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, today, today + datetime.timedelta(1))
    pem = serialization.Encoding.PEM
    (tmp_path / "cert.pem").write_bytes(builder.sign(key, hashes.SHA256()).public_bytes(pem))
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    (tmp_path / "private.pem").write_bytes(private)
    storage_paths = tmp_path / "data", tmp_path / "key"
    with run_server_process(
        *storage_paths, "--tls-cert", tmp_path / "cert.pem", "--tls-key", tmp_path / "private.pem"
    ) as site:
        with closing(AppClient(site.address)) as user:
            assert site.link.startswith("https://")
            assert [cookie.secure for cookie in user.cookies.jar] == [True]
            user.csrf = find_hidden_value(user.get(site.link), "csrf")
            code = site.link.partition("code=")[2]
            user.submit_form("/setup", code=code, name="Ada", password=PASSWORD, again=PASSWORD)
            assert "Add a model" in user.get("/", follow_redirects=True).text
        with pytest.raises(gazefold.InputError, match="Another gazefold"):
            gazefold.serve(*storage_paths, port=0)
        with pytest.raises(gazefold.InputError, match="--port"):
            gazefold.serve(*storage_paths, port=user.base_url.port)


def test_invalid_directory_or_key_is_rejected_and_no_key_is_created(tmp_path):
    directory, key = tmp_path / "data", tmp_path / "key"
    Store(directory, key, create=True).close()
    Store(tmp_path / "other", tmp_path / "other key", create=True).close()
    for data, key_file, message in [
        (directory, tmp_path / "lost", "does not exist"),
        (directory, tmp_path / "other key", "not the key of this database"),
        (directory, directory / "key", "inside the data directory"),
        (tmp_path, tmp_path.parent / "unused key", "is not empty"),
    ]:
        with pytest.raises(gazefold.InputError, match=message):
            gazefold.serve(data, key_file, port=0)
    assert not (tmp_path / "lost").exists()


def _has_exited(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_kill_during_upload_and_scoring_preserves_acknowledged_data(populate_site, exports, tmp_path):
    storage_paths = tmp_path / "data", tmp_path / "key"
    with run_server_thread(*storage_paths) as site:
        populate_site(site)
    with run_server_process(*storage_paths) as killed, closing(AppClient(killed.address)) as user:
        uploading = user.sign_in("technician").open_case(name="Uploading")
        directory = storage_paths[0] / uploading.strip("/")
        files = {"files": ("second.txt", bytes(5_000_000))}
        request = user.build_request("POST", "/", data={"csrf": user.csrf}, files=files)
        head = "".join(f"{name}: {value}\r\n" for name, value in request.headers.items())
        with socket.create_connection(("127.0.0.1", user.base_url.port)) as connection:
            connection.sendall(f"POST {uploading}/files HTTP/1.1\r\n{head}\r\n".encode())
            connection.sendall(request.read()[:4_000_000])
            wait_until(lambda: any(path.stat().st_size > 1_000_000 for path in directory.iterdir()))
            # Suspend the worker, so that the kill precedes the score.
            wait_until(killed.process.children)
            (worker,) = killed.process.children()
            worker.suspend()
            user.submit_form(f"{uploading}/files", {"files": ("first.txt", exports[0].read_bytes())})
            being_scored = user.open_case(exports[1])
            wait_until(lambda: list_scratch_directories(site))
            killed.process.kill()
            worker.resume()
    wait_until(lambda: _has_exited(worker))

    with run_server_thread(*storage_paths) as site:
        assert site.app_state.cases.read_case(being_scored[7:]).record.score is None
        user = site.create_client("technician")
        page = user.get(uploading).text
        assert "first.txt" in page and "second.txt" not in page and len(list(directory.iterdir())) == 2
        user.submit_form(f"{uploading}/send")
        for case in (being_scored, uploading):
            page = user.get(user.wait_for_score(case)).text
            assert "The data were usable" in page and CASE_FORM["notes"] in page
        assert list_scratch_directories(site) == []


def test_repeated_worker_crash_refuses_case_and_next_case_is_scored(technician, exports, monkeypatch):
    def score_new_case():
        return technician.get(technician.wait_for_score(technician.open_case(exports[0]))).text

    with monkeypatch.context() as patch:
        patch.setattr(scoring, "SCORING_TIMEOUT_S", 0)
        assert "crashed or ran out of time" in score_new_case()
    assert "The data were usable" in score_new_case()
