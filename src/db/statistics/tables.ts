/** Name → count, largest first. Servers choose the names, so read it by `Object.entries`, never by key. */
export type Tally = Readonly<Record<string, number>>

/** The name under which a tally sums what it does not list. */
export const OTHER = 'other'
export const MAX_TALLY_NAMES = 200
export const RANKING_LENGTH = 25

/**
 * SQL for a `Tally` of `rows`, a SELECT of a name and a count. A server that declares the name "other" joins the
 * rest, so that the sum stays true.
 */
export function tallySql(rows: string): string {
  return `(
    SELECT coalesce(json_object_agg(name, count ORDER BY name = '${OTHER}', count DESC, name), '{}')
    FROM (
      SELECT CASE WHEN place <= ${MAX_TALLY_NAMES} THEN name ELSE '${OTHER}' END AS name, sum(count) AS count
      FROM (
        SELECT name::text COLLATE "C", sum(count) AS count,
          row_number() OVER (ORDER BY sum(count) DESC, name::text COLLATE "C") AS place
        FROM (${rows}) given (name, count)
        WHERE name IS NOT NULL
        GROUP BY 1
      ) placed
      GROUP BY 1
    ) bounded
  )`
}

/** SQL for a JSON list of the first of `rows` in `order`. */
export function rankingSql(rows: string, order: string): string {
  return `(
    SELECT coalesce(json_agg(top ORDER BY ${order}), '[]')
    FROM (SELECT * FROM (${rows}) given ORDER BY ${order} LIMIT ${RANKING_LENGTH}) top
  )`
}

/** SQL for a time as `Date.toISOString` writes it, whatever the session's time zone. */
export function isoTimeSql(time: string): string {
  return `to_char(${time} AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.MS"Z"')`
}

/** SQL for a JSON object with the SQL of each field. A type that is made from the same keys cannot drift from it. */
export function objectSql(fields: Readonly<Record<string, string>>): string {
  return `json_build_object(${Object.entries(fields).map(([key, sql]) => `'${key}', ${sql}`)})`
}

export type Each<Fields, Value> = { readonly [Key in keyof Fields]: Value }
