"""The statements with which the PostgreSQL driver sets up a transaction and reads the system catalog."""

# The settings last for one transaction, so that they work through a pooler. A role's stricter time limit is kept.
APPLY_SETTINGS = """
    SELECT set_config('TimeZone', %s, true), set_config('DateStyle', 'ISO', true),
           set_config('standard_conforming_strings', 'on', true),
           set_config('statement_timeout', least(%s, nullif(1000 * extract(epoch FROM own), 0))::int::text, true)
    FROM CAST(current_setting('statement_timeout') AS interval) own
"""
_IS_USER_SCHEMA = "n.nspname <> 'information_schema' AND NOT starts_with(n.nspname, 'pg_')"
SCHEMAS = f"SELECT nspname FROM pg_namespace n WHERE {_IS_USER_SCHEMA}"
# Reading a view's SQL waits for any exclusive lock on the view or on what it reads, so such a view gets none.
TABLES = """
    WITH locked AS (
        SELECT r.ev_class FROM pg_locks l
        JOIN pg_depend d ON d.refclassid = 'pg_class'::regclass AND d.refobjid = l.relation
        JOIN pg_rewrite r ON (r.tableoid, r.oid) = (d.classid, d.objid)
        WHERE l.mode = 'AccessExclusiveLock'
          AND l.database = (SELECT oid FROM pg_database WHERE datname = current_database()))
    SELECT n.nspname, c.relname, c.relkind IN ('v', 'm'), d.description,
           CASE WHEN c.relkind IN ('v', 'm') AND c.oid NOT IN (TABLE locked) THEN pg_get_viewdef(c.oid) END,
           CASE WHEN c.reltuples > 0 THEN c.reltuples::bigint END
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    LEFT JOIN pg_description d ON (d.classoid, d.objoid, d.objsubid) = (c.tableoid, c.oid, 0)
    WHERE n.nspname = ANY(%s) AND c.relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT c.relispartition
      AND NOT EXISTS (SELECT FROM pg_depend WHERE (classid, objid, deptype) = (c.tableoid, c.oid, 'e'))
"""
COLUMNS = """
    SELECT n.nspname, c.relname, a.attname,
           CASE t.typtype WHEN 'e' THEN 'enum' WHEN 'c' THEN 'struct'
                WHEN 'd' THEN format_type(t.typbasetype, t.typtypmod) ELSE format_type(a.atttypid, a.atttypmod) END,
           d.description
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
    JOIN pg_type t ON t.oid = a.atttypid
    LEFT JOIN pg_description d ON (d.classoid, d.objoid, d.objsubid) = (c.tableoid, c.oid, a.attnum)
    WHERE n.nspname = ANY(%s) AND c.relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT c.relispartition
      AND has_schema_privilege(n.oid, 'USAGE') AND has_column_privilege(c.oid, a.attnum, 'SELECT')
    ORDER BY c.oid, a.attnum
"""
# A table that others inherit from gets no primary key, because the key is not unique across those tables.
KEYS = """
    SELECT n.nspname, c.relname,
           ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = c.oid AND attnum = ANY(k.conkey)
                 ORDER BY array_position(k.conkey, attnum)),
           far_n.nspname, far.relname,
           ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = far.oid AND attnum = ANY(k.confkey)
                 ORDER BY array_position(k.confkey, attnum))
    FROM pg_constraint k JOIN pg_class c ON c.oid = k.conrelid JOIN pg_namespace n ON n.oid = c.relnamespace
    LEFT JOIN pg_class far ON far.oid = k.confrelid LEFT JOIN pg_namespace far_n ON far_n.oid = far.relnamespace
    WHERE n.nspname = ANY(%s) AND k.conparentid = 0
      AND (k.contype = 'f' OR k.contype = 'p' AND NOT (c.relkind = 'r' AND c.relhassubclass))
    ORDER BY k.conname
"""
# Functions on the search path that are neither built in nor an extension's immutable ones.
_USER_FUNCTIONS = """
    SELECT proname FROM pg_proc p
    WHERE pronamespace IN (SELECT oid FROM pg_namespace WHERE nspname = ANY(current_schemas(false)))
      AND pronamespace <> 'pg_catalog'::regnamespace
      AND NOT (provolatile = 'i' AND EXISTS (
          SELECT FROM pg_depend WHERE (classid, objid, deptype) = (p.tableoid, p.oid, 'e')))
"""
PURE_FUNCTIONS = f"""
    SELECT proname FROM pg_proc
    WHERE pronamespace = 'pg_catalog'::regnamespace
      AND (proname = ANY(%s) OR provolatile = 'i' AND proname !~ '^(pg_|reg[a-z]+send|acl|makeacl|satisfies_|ts_)')
    EXCEPT {_USER_FUNCTIONS}
"""
# These are not immutable, but only because they depend on the clock, the time zone, the locale or chance.
HARMLESS_MUTABLE_FUNCTIONS = """
    age array_to_json array_to_string clock_timestamp concat concat_ws convert convert_from convert_to date_add
    date_subtract format gen_random_uuid json_agg json_build_array json_build_object json_object_agg json_to_record
    json_to_recordset jsonb_agg jsonb_build_array jsonb_build_object jsonb_object_agg jsonb_to_record jsonb_to_recordset
    make_timestamptz money now pg_size_pretty pg_typeof quote_literal quote_nullable random row_to_json
    statement_timestamp to_char to_date to_json to_jsonb to_number to_timestamp transaction_timestamp ts_headline
    ts_rank ts_rank_cd xml
"""
# Finds the names in a query that mean more than they seem to. Each kind takes one parameter, a list of names:
#   table     an unqualified table that is not in the default schema, but further along the search path
#   type      a type whose values reveal the catalog
#   call      the `name` of `x.name`, which calls name(x) if x has no such column
#   overload  a user's function that is named like a part of the grammar
UNSAFE_NAMES = f"""
    SELECT 'table', relname FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE relname = ANY(%s::name[]) AND pg_table_is_visible(c.oid) AND n.nspname IS DISTINCT FROM current_schema()
    UNION ALL
    SELECT 'type', typname FROM pg_type t
    WHERE typname = ANY(%s::name[]) AND EXISTS (
        SELECT FROM pg_type base WHERE base.oid IN (t.oid, t.typelem) AND (
            base.typtype = 'c' OR base.typnamespace = 'pg_catalog'::regnamespace AND base.typname ~ '^(reg|aclitem)'))
    UNION ALL
    SELECT 'call', proname FROM pg_proc p
    WHERE proname = ANY(%s::name[]) AND pronargs > 0 AND pronargs - pronargdefaults <= 1 AND pg_function_is_visible(oid)
      AND (pronamespace = 'pg_catalog'::regnamespace OR NOT EXISTS (SELECT FROM pg_attribute WHERE attname = p.proname))
    UNION ALL
    SELECT 'overload', proname FROM ({_USER_FUNCTIONS}) own WHERE proname = ANY(%s::name[])
"""
QUERY_LOG_SCHEMA = """
    SELECT n.nspname, pg_has_role('pg_read_all_stats', 'USAGE')
    FROM pg_extension e JOIN pg_namespace n ON n.oid = e.extnamespace WHERE extname = 'pg_stat_statements'
"""
QUERY_LOG = """
    SELECT s.query, r.rolname, NULL FROM {} s JOIN pg_roles r ON r.oid = s.userid
    WHERE s.dbid = (SELECT oid FROM pg_database WHERE datname = current_database())
      AND r.rolname <> current_user AND strpos(s.query, %s) = 0
    ORDER BY s.calls DESC
"""
SUPERUSER_RIGHT = "do anything, as a superuser"
WRITE_RIGHTS = f"""
    SELECT '{SUPERUSER_RIGHT}' FROM pg_roles WHERE rolname = current_user AND rolsuper
    UNION ALL SELECT 'create roles' FROM pg_roles WHERE rolname = current_user AND rolcreaterole
    UNION ALL SELECT 'create databases' FROM pg_roles WHERE rolname = current_user AND rolcreatedb
    UNION ALL SELECT 'act as ' || rolname FROM pg_roles
        WHERE rolname IN ('pg_write_server_files', 'pg_execute_server_program') AND pg_has_role(oid, 'USAGE')
    UNION ALL SELECT 'create schemas' WHERE has_database_privilege(current_database(), 'CREATE')
    UNION ALL SELECT 'create tables in ' || nspname FROM pg_namespace n
        WHERE {_IS_USER_SCHEMA} AND has_schema_privilege(oid, 'CREATE')
    UNION ALL SELECT 'change rows in ' || n.nspname FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
        WHERE {_IS_USER_SCHEMA} AND c.relkind IN ('r', 'p', 'v', 'f')
          AND (has_table_privilege(c.oid, 'DELETE, TRUNCATE') OR has_any_column_privilege(c.oid, 'INSERT, UPDATE'))
        GROUP BY n.nspname
"""

ROW_TOO_LARGE = "askwell: the row is too large"
WITH_ROW_SIZE_CHECK = f"""
    SELECT * FROM (SELECT * FROM ({{sql}}
    ) AS result OFFSET 0) AS result
    WHERE CASE WHEN pg_catalog.octet_length(ROW(result.*)::pg_catalog.text) <= {{max_bytes}} THEN true
               ELSE pg_catalog.concat('{ROW_TOO_LARGE}')::boolean END
"""
"""Fails on the server for too large a row, which the driver could only receive whole.

OFFSET 0 makes the query run as it was written, in its own order, before the check. The cast that fails goes through
`concat`, because the planner would evaluate a constant at once.
"""
