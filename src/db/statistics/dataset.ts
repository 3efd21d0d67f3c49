import { type Database, type Queryable, queryOne } from '../queryable.ts'

export async function readRevision(db: Queryable): Promise<number> {
  return (await queryOne<{ revision: number }>(db, 'SELECT revision FROM census')).revision
}

/** How often something that was known at `moment` has stopped being public. It only ever rises. */
export async function countWithdrawals(db: Queryable, moment: string): Promise<number> {
  const sql = 'SELECT count(*) FROM withdrawals WHERE public_since <= $1'
  return (await queryOne<{ count: number }>(db, sql, [moment])).count
}

/** Runs `read` on the database as it is at its first query. For a server: on the embedded one, all else would wait. */
export function inSnapshot<Result>(db: Database, read: (tx: Queryable) => Promise<Result>): Promise<Result> {
  return db.transaction(async (tx) => {
    // It holds up nobody, so it may wait for a slow disk.
    await tx.query(
      'SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY; SET LOCAL idle_in_transaction_session_timeout = 0',
    )
    return read(tx)
  })
}
