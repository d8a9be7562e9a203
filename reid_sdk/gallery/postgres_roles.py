"""What the connected role may do to a PostgreSQL gallery's tables."""

from __future__ import annotations

from reid_sdk.gallery.store import Session

TO_CREATE = "CREATE EXTENSION vector; CREATE SCHEMA reid AUTHORIZATION ROLE"
TO_USE = (
    "GRANT USAGE ON SCHEMA reid TO ROLE; "
    "GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA reid TO ROLE; "
    "GRANT SELECT, USAGE ON ALL SEQUENCES IN SCHEMA reid TO ROLE"
)


def owns_tables(session: Session) -> bool:
    query = "SELECT pg_has_role(relowner, 'USAGE') FROM pg_class WHERE oid = 'entries'::regclass"
    return session.run(query)[0][0]


def share_like_entries(session: Session, table: str) -> None:
    """Give a new table the owner and grants of `entries`, so that no role is shut out."""
    query = """SELECT relowner::regrole::text, privilege_type,
    CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END
    FROM pg_class LEFT JOIN aclexplode(relacl) ON TRUE WHERE oid = 'entries'::regclass"""
    rows = session.run(query)
    session.run(f"ALTER TABLE {table} OWNER TO {rows[0][0]}")
    for _, privilege, role in rows:
        if privilege:
            session.run(f"GRANT {privilege} ON {table} TO {role}")
