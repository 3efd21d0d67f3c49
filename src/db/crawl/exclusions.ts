import type { Queryable } from '../queryable.ts'

export interface Exclusion {
  readonly prefix: string
  readonly reason: string
  readonly createdAt: Date
}

export function listExclusions(db: Queryable): Promise<Exclusion[]> {
  return db.query('SELECT prefix, reason, created_at AS "createdAt" FROM exclusions ORDER BY prefix')
}

export async function saveExclusion(db: Queryable, prefix: string, reason: string): Promise<void> {
  await db.query(
    'INSERT INTO exclusions (prefix, reason) VALUES ($1, $2) ON CONFLICT (prefix) DO UPDATE SET reason = excluded.reason',
    [prefix, reason],
  )
}

export async function deleteExclusion(db: Queryable, prefix: string): Promise<boolean> {
  return (await db.query('DELETE FROM exclusions WHERE prefix = $1 RETURNING prefix', [prefix])).length > 0
}

export function capsulesAtOrBelow(db: Queryable, host: string): Promise<{ id: number; name: string }[]> {
  return db.query(`SELECT id, name FROM capsules WHERE host = $1 OR right(host, length($1) + 1) = '.' || $1`, [host])
}

export async function markExcluded(tx: Queryable, capsuleId: number, excluded: boolean): Promise<void> {
  await tx.query('UPDATE capsules SET excluded = $2 WHERE id = $1', [capsuleId, excluded])
}
