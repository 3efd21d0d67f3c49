import { type Database, type Queryable, queryOne } from '../queryable.ts'

interface Moment {
  readonly now: Date
  readonly warmingUp: boolean
}

/** Runs `read` on one unchanging view of the census, with the planner set for passes over whole tables. */
export function atOneMoment<Result>(
  db: Database,
  read: (tx: Queryable, moment: Moment) => Promise<Result>,
): Promise<Result> {
  return db.transaction(async (tx) => {
    await tx.query('SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY')
    // Hashing keeps the time linear however stale the planner's statistics are, as they are during a first crawl.
    // Compiling and parallel workers would only add to the cost, and take the crawler's core.
    const moment = await queryOne<Moment>(
      tx,
      `SELECT now(), warmed_up_at IS NULL AS "warmingUp",
         set_config('enable_nestloop', 'off', true), set_config('enable_sort', 'off', true),
         set_config('enable_mergejoin', 'off', true), set_config('enable_indexscan', 'off', true),
         set_config('work_mem', '32MB', true), set_config('jit', 'off', true),
         set_config('max_parallel_workers_per_gather', '0', true)
       FROM chronicle`,
    )
    return read(tx, moment)
  })
}

/** Differs whenever the figures may: after any change, and each hour, since answers and certificates age. */
export async function readStamp(db: Queryable): Promise<string> {
  const { stamp } = await queryOne<{ stamp: string }>(
    db,
    "SELECT revision || ' ' || floor(extract(epoch FROM now()) / 3600) AS stamp FROM census",
  )
  return stamp
}

/** Ends the warm-up for good if under 5% of the known URLs are pending. Costs nothing once it has ended. */
export async function checkWarmUp(db: Queryable): Promise<void> {
  await db.query(`
    UPDATE chronicle SET warmed_up_at = now()
    WHERE CASE WHEN warmed_up_at IS NULL
      THEN (SELECT count(*) FILTER (WHERE outcome = 'pending') * 20 < count(*) FROM urls) END`)
}

interface WithheldCapsule {
  readonly name: string
  readonly host: string
}

export function readWithheldCapsules(db: Queryable): Promise<WithheldCapsule[]> {
  return db.query('SELECT name, host FROM capsules WHERE NOT nameable')
}

/** Canonical URL → whether it is hidden, for those of `urls` that the census knows. */
export async function readHiddenFlags(db: Queryable, urls: readonly string[]): Promise<Map<string, boolean>> {
  if (urls.length === 0) return new Map()
  // Subqueries, unlike joins, are look-ups by key whatever the planner believes about the tables.
  const rows = await db.query<{ url: string; hidden: boolean | null }>(
    `SELECT url, (
       SELECT hidden FROM urls
       WHERE capsule_id = (SELECT id FROM capsules WHERE name = split_part(url, '/', 3))
         AND path = substr(url, length('gemini://' || split_part(url, '/', 3)) + 1)
     )
     FROM unnest($1::text[]) url`,
    [[...new Set(urls)]],
  )
  return new Map(rows.flatMap(({ url, hidden }) => (hidden === null ? [] : [[url, hidden]])))
}
