"""Encryption, uploads and withdrawal."""

import random
import re
import socket
import tempfile
from pathlib import Path

import pytest
from cryptography.exceptions import InvalidTag
from hypothesis import given
from hypothesis import strategies as st
from review_builders import (
    CASE_FORM,
    TEST_ACTOR,
    get_error_message,
    list_scratch_directories,
    read_all_bytes,
    run_server_thread,
    wait_until,
)

from gazefold.review_app import encryption as encryption
from gazefold.review_app.cases import CaseRepository
from gazefold.review_app.store import Store
from gazefold.review_app.tables import CaseRow, ModelRow
from gazefold.review_app.web.request_context import SESSION_COOKIE
from gazefold.review_app.web.uploads import sanitize_upload_name

KEY = encryption.EncryptionKey(bytes(32))


@given(st.lists(st.binary(max_size=40)), st.integers(0))
def test_encrypted_file_round_trips_and_detects_corruption(chunks, offset):
    with pytest.MonkeyPatch.context() as patch, tempfile.TemporaryDirectory() as directory:
        patch.setattr(encryption, "_CHUNK_BYTES", 8)
        file = encryption.EncryptedFileWriter(Path(directory) / "file", KEY)
        for chunk in chunks:
            file.write(chunk)
        file.finish()
        assert b"".join(KEY.decrypt_file(file.path)) == b"".join(chunks)
        ciphertext = file.path.read_bytes()
        offset %= len(ciphertext)
        flipped = ciphertext[:offset] + bytes([ciphertext[offset] ^ 1]) + ciphertext[offset + 1 :]
        whole_chunks = offset - offset % (12 + 8 + 16)
        for corrupt in (ciphertext[:offset], ciphertext[:whole_chunks], flipped):
            file.path.write_bytes(corrupt)
            with pytest.raises(InvalidTag):
                list(KEY.decrypt_file(file.path))


@given(st.text() | st.sampled_from(["..", "../../x", "C:\\a\\b.csv", "NUL.txt", "é" * 300]))
def test_sanitized_upload_name_is_single_path_component(client_name):
    name = sanitize_upload_name(client_name)
    assert re.fullmatch(r"[^/\\\x00:]+", name) and name.strip(".") and len(name.encode()) < 255


def test_oversized_upload_is_rejected_before_body_is_sent(technician):
    case = technician.open_case()
    for path in (f"{case}/files", "/cases/new", "/login"):
        with socket.create_connection(("127.0.0.1", technician.base_url.port), timeout=60) as connection:
            head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {10**10}\r\n"
            connection.sendall(
                f"{head}Cookie: {SESSION_COOKIE}={technician.cookies[SESSION_COOKIE]}\r\n\r\n".encode()
            )
            with connection.makefile("rb") as response:
                text = response.read().decode()
        assert text.startswith("HTTP/1.1 413") and "the limit here is" in text
    assert technician.post(f"{case}/files", content=iter([b"no stated length"])).status_code == 411


def test_uploads_are_atomic_and_deduplicated(site, technician):
    case = technician.open_case()
    content, path = random.Random(0).randbytes(2_500_000), f"{case}/files"
    for _ in range(2):
        technician.submit_form(path, [("files", ("größe 1.csv", content))] * 2)
    response = technician.post_form(path, [("files", ("good", b"1")), ("files", ("blank.csv", b""))])
    assert get_error_message(response) == "blank.csv is empty."
    request = technician.build_request(
        "POST", path, data={"csrf": technician.csrf}, files={"f": ("a", content)}
    )
    headers = {"Content-Type": request.headers["content-type"]}
    assert "incomplete" in get_error_message(
        technician.post(path, content=request.read()[:-99], headers=headers)
    )
    stored = site.app_state.cases.read_case(case[7:])
    (upload,) = stored.record.uploads
    assert upload.name == "größe 1.csv" and b"".join(stored.read_file(upload.file)) == content
    assert {path.name for path in stored.directory.iterdir()} == {"key", upload.file}


def _sample_chunks(content, size=24):
    return [content[start : start + size] for start in range(0, len(content) - size, len(content) // 8)]


def test_data_is_encrypted_at_rest_and_erased_by_withdrawal(
    site, technician, clinician, administrator, exports, tmp_path
):
    (export := tmp_path / "Marmaduke-visit.txt").write_bytes(exports[2].read_bytes())
    form_values = {
        "name": "Marmaduke Thistlewood",
        "notes": "Hummed throughout",
        "given_by": "Ottoline Fernsby",
    }
    other = technician.wait_for_score(technician.open_case(exports[3]))
    case = technician.wait_for_score(technician.open_case(export, **form_values))
    directory, versions = site.data_directory / case.strip("/"), []
    for step, choice in {"impression": "concern", "decision": "refer"}.items():
        clinician.submit_form(f"{case}/{step}?point=balanced", choice=choice, note="Avoided my gaze")
        with site.app_state.store.open_transaction() as db:
            versions.append(db.get(CaseRow, directory.name).record)
    technician.search_cases(form_values["name"])
    assert administrator.get(case).status_code == 403
    plaintext = [
        text.encode() for text in (*form_values.values(), "Marmaduke", "Avoided my gaze", "Confidence")
    ]
    plaintext += _sample_chunks(export.read_bytes())
    ciphertext = [
        chunk
        for item in (*versions, *map(Path.read_bytes, directory.iterdir()))
        for chunk in _sample_chunks(item)
    ]
    ciphertext += [path.name.encode() for path in (directory, *directory.iterdir()) if path.name != "key"]
    stored = read_all_bytes(site.data_directory)
    assert not any(chunk in stored for chunk in plaintext)
    assert sum(chunk in stored for chunk in ciphertext) > len(ciphertext) / 2

    assert technician.submit_form(f"{case}/withdraw", sure="yes") == "/withdrawn"
    for path in (case, f"{case}/withdraw"):
        assert clinician.get(path).status_code == 404
    assert "0 cases" in technician.search_cases("Marmaduke").text
    stored = read_all_bytes(site.data_directory)
    assert [chunk for chunk in (*plaintext, *ciphertext) if chunk in stored] == []
    assert list_scratch_directories(site) == []
    readable = [item.record.model_dump_json() for item in CaseRepository(site.app_state.store).iter_cases()]
    assert readable and not any("Marmaduke" in record for record in readable)
    assert re.search(r'technician,[\d.]+,"withdrew a case[^"]*",,\n', administrator.get("/log.csv").text)
    clinician.submit_form(f"{other}/impression", choice="unsure")
    assert "What drove the score" in clinician.get(other).text


def test_withdrawal_during_scoring_deletes_decrypted_files(populate_site, exports, tmp_path):
    with run_server_thread(tmp_path / "data", tmp_path / "key") as site:
        technician = populate_site(site).create_client("technician")
        case = technician.open_case(exports[0])
        wait_until(lambda: list_scratch_directories(site))
        technician.submit_form(f"{case}/withdraw", sure="yes")
        assert (
            list_scratch_directories(site) == [] and list(site.app_state.store.case_directory.iterdir()) == []
        )


def test_restart_finishes_withdrawal_and_isolates_corrupt_case(populate_site, tmp_path):
    with run_server_thread(tmp_path / "data", tmp_path / "key") as site:
        technician = populate_site(site).create_client("technician")
        half_withdrawn, corrupt, intact = (technician.open_case() for _ in range(3))
        site.app_state.cases.withdraw_case(half_withdrawn[7:], TEST_ACTOR)
        (site.data_directory / corrupt.strip("/") / "key").write_bytes(b"")
    with run_server_thread(tmp_path / "data", tmp_path / "key") as site:
        technician = site.create_client("technician")
        assert half_withdrawn[7:].encode() not in read_all_bytes(site.data_directory)
        assert CASE_FORM["name"] in technician.get(intact).text
        assert "missing or corrupt" in get_error_message(technician.get(corrupt))
        assert f"{corrupt}/withdraw" in technician.get("/cases").text
        technician.submit_form(f"{corrupt}/withdraw", sure="yes")
        assert "1 case," in technician.get("/cases").text


def test_database_files_retain_no_id_of_withdrawn_case(site, technician, tmp_path, monkeypatch):
    monkeypatch.setattr("os.fsync", lambda _: None)
    record = site.app_state.cases.read_case(technician.open_case()[7:]).record
    with Store(tmp_path / "data", tmp_path / "key", create=True) as store:
        cases = CaseRepository(store)
        with store.open_transaction() as db:
            db.add(ModelRow(name="", file="", card_json={}, added_at=0, retired=False))
            db.flush()
            case_ids = [cases.create_case(1, record, TEST_ACTOR).id for _ in range(200)]
            for case_id in random.Random(0).choices(case_ids, k=3000):
                store.write_log(TEST_ACTOR, "viewed the case", case_id)
        for case_id in case_ids[::3]:
            cases.withdraw_case(case_id, TEST_ACTOR)
            cases.erase_case(case_id)
            assert not any(
                case_id.encode() in path.read_bytes() for path in store.data_directory.glob("review.*")
            )
