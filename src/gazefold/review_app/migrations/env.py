"""Alembic's entry point. `Store` provides the connection, inside one transaction."""

from alembic import context

context.configure(connection=context.config.attributes["connection"], render_as_batch=True)
context.run_migrations()
