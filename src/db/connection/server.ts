import pg from 'pg'
import { hidePasswords, type Log, silentLog } from '../../log.ts'
import { Silence } from '../errors.ts'
import { MAX_IDLE_IN_TRANSACTION_MS, type Queryable } from '../queryable.ts'
import type { Source } from './connection.ts'

const CONNECT_TIMEOUT_MS = 10_000
/** Well below the time for which a heartbeat may be late. */
const MAX_LOCK_WAIT_MS = 3000

export function serverSource(url: string, log: Log = silentLog): Source {
  const config = () => ({
    connectionString: url,
    application_name: 'lupa',
    // Compiling a query takes longer than running any of Lupa's. Days are UTC, as in the embedded database.
    options: '-c jit=off -c timezone=UTC -c datestyle=ISO',
    lock_timeout: MAX_LOCK_WAIT_MS,
    idle_in_transaction_session_timeout: MAX_IDLE_IN_TRANSACTION_MS,
    connectionTimeoutMillis: CONNECT_TIMEOUT_MS,
    keepAlive: true,
    keepAliveInitialDelayMillis: 30_000,
  })
  return {
    kind: 'server',
    // In running text, either sign would be taken for the URL's end.
    name: `the database at ${hidePasswords(url.replace(/["\\]/g, encodeURIComponent))}`,
    config,
    isAtWork: (backend) => isAtWork(config(), backend),
    maxSilentChecks: 5,
    explainSilence: () => new Silence('a connection has fallen silent', 'Check the server, and the network to it.'),
    async recover(cause) {
      // How long to wait for a server that is down is the caller's choice.
      if (!(cause instanceof Silence)) return false
      log.warn('a connection to the database has fallen silent; trying a new one')
      return true
    },
    close: async () => {},
  }
}

async function isAtWork(config: pg.ClientConfig, backend: number | null): Promise<boolean> {
  if (backend === null) return false
  const client = new pg.Client({ ...config, query_timeout: CONNECT_TIMEOUT_MS }).on('error', () => {})
  try {
    await client.connect()
    const busy = "SELECT FROM pg_stat_activity WHERE pid = $1 AND wait_event_type IS DISTINCT FROM 'Client'"
    return (await client.query(busy, [backend])).rows.length > 0
  } catch (error) {
    // A server that refuses one more connection is alive, and may well be at work.
    return error instanceof pg.DatabaseError
  } finally {
    void client.end()
  }
}

/**
 * Ends Lupa's transactions that have written, and have long been waiting for their process. The server's own timeout
 * misses one that froze halfway through a statement or a reply, and tells those who waited nothing.
 */
export function endFrozenTransactions(db: Queryable): Promise<{ client: string | null; silentSince: Date }[]> {
  return db.query(
    `SELECT host(client_addr) AS client, state_change AS "silentSince" FROM pg_stat_activity
     WHERE CASE WHEN datname = current_database() AND usename = current_user AND application_name = 'lupa'
         AND backend_xid IS NOT NULL AND wait_event_type = 'Client' AND state_change < now() - interval '30 seconds'
       THEN pg_terminate_backend(pid) END`,
  )
}
