"""Backups, and the stored format that every later release must open."""

import fnmatch
import sqlite3
import zipfile
from contextlib import closing
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from review_builders import CASE_FORM, PASSWORD, run_server_thread

import gazefold
from gazefold.persistence.model_file import load_model
from gazefold.review_app import backup
from gazefold.review_app.store import DATABASE_NAME, Store
from gazefold.review_app.tables import Base
from gazefold.review_app.web.request_context import SESSION_COOKIE

# Written by release 0.1.0 from simulated data. Never regenerate it.
FORMAT_1 = Path(__file__).parent / "format-1"


def _confirm_and_sign_in(site, name):
    assert site.create_client().post_form("/login", name=name, password=PASSWORD).status_code == 400
    password = gazefold.reset_review_password(name, site.data_directory, site.key_file)
    user = site.create_client().sign_in(name, password)
    user.submit_form("/password", current=password, password=PASSWORD, again=PASSWORD)
    user.refresh_csrf()
    return user


def test_online_backup_restores_only_with_its_key(site, technician, clinician, exports, tmp_path, command):
    case = technician.wait_for_score(technician.open_case(exports[0]))
    clinician.submit_form(f"{case}/impression", choice="concern", note="Backed up")
    archive, directory = tmp_path / "backup.zip", tmp_path / "restored"
    assert (
        command(
            "serve", "--data", site.data_directory, "--key", site.key_file, "--backup", archive
        ).returncode
        == 0
    )
    with zipfile.ZipFile(archive) as file:
        content = b"".join(map(file.read, file.namelist()))
    assert site.key_file.read_bytes().strip() not in content and CASE_FORM["name"].encode() not in content

    (truncated_archive := tmp_path / "cut.zip").write_bytes(archive.read_bytes()[:-100])
    for source, target, key, message in [
        (archive, directory, FORMAT_1 / "key", "not the key"),
        (truncated_archive, directory, site.key_file, "corrupt"),
        (archive, site.data_directory, site.key_file, "not empty"),
    ]:
        with pytest.raises(gazefold.InputError, match=message):
            gazefold.restore_review(source, target, key)
        assert not directory.exists()
    with pytest.raises(gazefold.InputError, match="already exists"):
        gazefold.backup_review(archive, site.data_directory, site.key_file)

    gazefold.restore_review(archive, directory, site.key_file)
    with run_server_thread(directory, site.key_file) as restored:
        assert restored.app_state.accounts.get_session_account(clinician.cookies[SESSION_COOKIE]) is None
        user = _confirm_and_sign_in(restored, "clinician")
        clinician.get("/queue")  # consumes the confirmation of the impression
        assert user.get(case).text.replace(user.csrf, clinician.csrf) == clinician.get(case).text
        stored = restored.app_state.cases.read_case(case[7:])
        assert b"".join(stored.read_file(stored.record.uploads[0].file)) == exports[0].read_bytes()
        assert (
            restored.app_state.model_registry.get_path(1).read_bytes()
            == site.app_state.model_registry.get_path(1).read_bytes()
        )


def test_backup_omits_case_withdrawn_after_snapshot(site, technician, tmp_path, monkeypatch):
    withdrawn = [case := technician.open_case()]

    def withdraw_after_the_snapshot(store, stored_files=backup.list_stored_files):
        if withdrawn:
            technician.submit_form(f"{withdrawn.pop()}/withdraw", sure="yes")
        return stored_files(store)

    monkeypatch.setattr(backup, "list_stored_files", withdraw_after_the_snapshot)
    gazefold.backup_review(tmp_path / "backup.zip", site.data_directory, site.key_file)
    with zipfile.ZipFile(tmp_path / "backup.zip") as file:
        assert case[7:].encode() not in file.read(DATABASE_NAME) + "".join(file.namelist()).encode()


def test_migrations_match_schema_and_newer_format_is_rejected(tmp_path):
    with Store(tmp_path / "data", tmp_path / "key", create=True) as store, store.open_transaction() as db:
        assert compare_metadata(MigrationContext.configure(db.connection()), Base.metadata) == []
    with closing(sqlite3.connect(tmp_path / "data" / DATABASE_NAME)) as database, database:
        database.execute("UPDATE alembic_version SET version_num = '999'")
    with pytest.raises(gazefold.InputError, match=r"format 999.*Upgrade"):
        Store(tmp_path / "data", tmp_path / "key")


def test_format_1_backup_restores_and_queued_case_is_scored(tmp_path):
    gazefold.restore_review(FORMAT_1 / "backup.zip", tmp_path / "data", FORMAT_1 / "key")
    with run_server_thread(tmp_path / "data", FORMAT_1 / "key") as site:
        cases = {case.record.child.name: case for case in site.app_state.cases.iter_cases()}
        assert list(cases) == ["Decided Zoë", "Refused", "Collecting", "Waiting"]
        (model,) = site.app_state.model_registry.models.values()
        assert model.card == load_model(site.app_state.model_registry.get_path(model.id)).card
        user = _confirm_and_sign_in(site, "clinician")
        page = user.get(f"/cases/{cases['Decided Zoë'].id}").text
        for text in (
            *("Philippa Guardian (grandmother), 2025-03-04", "Wriggled", "Flagged for full", "First thought"),
            *(
                "Refer for full assessment",
                "at the more specific point",
                "What drove the score",
                "Sex: female",
            ),
        ):
            assert text in page
        assert "outside the training cohort" in user.get(f"/cases/{cases['Refused'].id}").text
        assert b"".join(cases["Collecting"].read_file(cases["Collecting"].record.uploads[0].file)) == b"x,y\n"
        user.wait_for_score(f"/cases/{cases['Waiting'].id}")
        # Both cases contain the same recording.
        new_score = site.app_state.cases.read_case(cases["Waiting"].id).record.score
        assert new_score.probability == pytest.approx(cases["Decided Zoë"].record.score.probability, abs=1e-4)
        administrator = _confirm_and_sign_in(site, "administrator")
        assert "withdrew a case" in administrator.get("/log.csv").text
        assert (
            "added the account"
            in administrator.get("/log", params={"account": "technician", "action": "Account changes"}).text
        )
        assert cases["Decided Zoë"].id in user.get("/flagged").text


def _read_format_1_members():
    with zipfile.ZipFile(FORMAT_1 / "backup.zip") as file:
        return {name: file.read(name) for name in file.namelist()}


def test_migration_keeps_every_row_of_format_1(tmp_path):
    def read_tables(columns_by_table=None):
        with closing(sqlite3.connect(tmp_path / "data" / DATABASE_NAME)) as database:
            cursors = {
                table: database.execute(f"SELECT {', '.join(columns)} FROM {table}")
                for table, columns in (columns_by_table or dict.fromkeys(Base.metadata.tables, "*")).items()
            }
            # A card gains its conclusion; the test of the format-1 backup compares it with the model file's.
            columns = {
                table: [item[0] for item in cursor.description if item[0] not in ("flagged", "card")]
                for table, cursor in cursors.items()
            }
            return columns, {table: cursor.fetchall() for table, cursor in cursors.items()}

    (tmp_path / "data").mkdir()
    (tmp_path / "data" / DATABASE_NAME).write_bytes(_read_format_1_members()[DATABASE_NAME])
    columns, _ = read_tables()
    before = read_tables(columns)
    Store(tmp_path / "data", FORMAT_1 / "key").close()
    assert read_tables(columns) == before and len(before[1]["cases"]) == 4 and read_tables()[0] != columns


@pytest.mark.parametrize("damage", ["missing", "truncated"])
@pytest.mark.parametrize(
    "pattern", ["models/*", "cases/XPTRN-QX2MG/b48*", "cases/XPTRN-QX2MG/ec8*", "cases/XPTRN-QX2MG/key"]
)
def test_restore_and_backup_name_damaged_file_and_keep_the_others(tmp_path, pattern, damage):
    members = _read_format_1_members()
    (damaged_name,) = fnmatch.filter(members, pattern)
    content = members.pop(damaged_name)
    with zipfile.ZipFile(tmp_path / "damaged.zip", "w") as file:
        for name, value in (
            members | ({damaged_name: content[:-9]} if damage == "truncated" else {})
        ).items():
            file.writestr(name, value)
    with pytest.raises(gazefold.InputError, match=f"(?s)incomplete.*:\n  {damaged_name}[^\n]*$"):
        gazefold.restore_review(tmp_path / "damaged.zip", tmp_path / "data", FORMAT_1 / "key")
    with pytest.raises(gazefold.InputError, match=f"(?s)incomplete.*:\n  {damaged_name}[^\n]*$"):
        gazefold.backup_review(tmp_path / "new.zip", tmp_path / "data", FORMAT_1 / "key")
    with zipfile.ZipFile(tmp_path / "new.zip") as file:
        assert all(file.read(name) == members[name] for name in members.keys() - {DATABASE_NAME})
