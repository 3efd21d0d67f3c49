import type { Queryable } from './queryable.ts'

type SqlType<Value> = [Value] extends [number]
  ? 'smallint' | 'int' | 'bigint' | 'float8'
  : [Value] extends [boolean]
    ? 'boolean'
    : [Value] extends [string]
      ? 'text' | 'date'
      : [Value] extends [Date]
        ? 'timestamptz'
        : [Value] extends [readonly string[]]
          ? 'text[]'
          : 'jsonb'

/** The SQL type of every field of a row. A field that is added, renamed or retyped fails the type check here. */
export type Columns<Row> = { readonly [Field in keyof Row]-?: SqlType<NonNullable<Row[Field]>> }

/**
 * Makes a statement that sees many rows at once as the table `given`, with their fields as its columns.
 * They travel as `$1`, so further values begin at `$2`. With no rows, nothing is sent.
 */
export function withRows<Row, Returned = never>(columns: Columns<Row>, sql: string) {
  const list = Object.entries(columns).map(([field, type]) => `"${field}" ${type}`)
  const given = `WITH given AS (SELECT * FROM json_to_recordset($1) AS (${list.join(', ')}))`
  const text = sql.startsWith('WITH ') ? `${given}, ${sql.slice('WITH '.length)}` : `${given} ${sql}`
  return async (db: Queryable, rows: readonly Row[], ...values: unknown[]): Promise<Returned[]> =>
    rows.length === 0 ? [] : db.query<Returned>(text, [JSON.stringify(rows), ...values])
}
