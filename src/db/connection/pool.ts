import { setTimeout as sleep } from 'node:timers/promises'
import pg from 'pg'
import { codeOf, DatabaseLost } from '../../errors.ts'
import { within } from '../../wait.ts'
import { NOT_RUN } from '../embedded/protocol.ts'
import { databaseLost, isConflict } from '../errors.ts'
import type { Database, Queryable } from '../queryable.ts'

/** Where connections come from: a PostgreSQL server, or whichever process holds the embedded database. */
export interface Source {
  readonly kind: Database['kind']
  /** For messages, so without a password. */
  readonly name: string
  /** Asked anew for each connection. */
  config(): pg.ClientConfig
  /** Tries to make the database reachable again after `cause`, and says whether another try is worth it. */
  recover(cause: unknown): Promise<boolean>
  close(): Promise<void>
}

/** SQLSTATEs of a broken connection, exhausted resources, a shutdown, a failing disk, and a read-only standby. */
const LOSS_STATES = /^(08(?!P01)|53|57P|58|25006|25P03)/
const MAX_TRIES = 20
const CLOSE_TIMEOUT_MS = 1000

const types = new pg.TypeOverrides()
types.setTypeParser(pg.types.builtins.INT8, Number)
types.setTypeParser(pg.types.builtins.NUMERIC, Number)

export class Connection extends pg.Client {
  broken = false

  constructor(source: Pick<Source, 'config'>) {
    super({ ...source.config(), types })
    // The pool listens only while a connection is idle, and an unheard error would end the process.
    this.on('error', () => {
      this.broken = true
    })
  }
}

/** One try at a piece of work. */
interface Attempt extends Queryable {
  /** Set before sending what may commit. After that, a lost connection leaves unknown whether it did. */
  mayHaveCommitted: boolean
}

export class Pool implements Database {
  readonly kind: Database['kind']
  readonly #source: Source
  readonly #pool: pg.Pool

  constructor(source: Source) {
    this.kind = source.kind
    this.#source = source
    // Given to the pool itself, the connect timeout would also limit the wait for a busy connection.
    class Client extends Connection {
      constructor() {
        super(source)
      }
    }
    // The pool drops an idle connection that fails. The next query finds out whether the database is back.
    this.#pool = new pg.Pool({ Client, max: 10, idleTimeoutMillis: 60_000 }).on('error', () => {})
  }

  query<Row>(sql: string, values?: readonly unknown[]): Promise<Row[]> {
    return this.#persist((attempt) => {
      attempt.mayHaveCommitted = !/^\s*SELECT\b/i.test(sql)
      return attempt.query<Row>(sql, values)
    })
  }

  transaction<Result>(work: (tx: Queryable) => Promise<Result>): Promise<Result> {
    return this.#persist(async (attempt) => {
      await attempt.query('BEGIN')
      try {
        const result = await work(attempt)
        attempt.mayHaveCommitted = true
        await attempt.query('COMMIT')
        return result
      } catch (error) {
        // This fails only on a lost connection, which rolls back by itself.
        await attempt.query('ROLLBACK').catch(() => {})
        throw error
      }
    })
  }

  async close(): Promise<void> {
    if (this.#pool.ending) return
    await within(CLOSE_TIMEOUT_MS, this.#pool.end(), null)
    await this.#source.close()
  }

  /** Runs `work` again only where it is certain that nothing of it was applied. */
  async #persist<Result>(work: (attempt: Attempt) => Promise<Result>): Promise<Result> {
    for (let tries = 1; ; tries++) {
      const connection = await this.#connect()
      let lost = false
      const attempt: Attempt = {
        mayHaveCommitted: false,
        query: async (sql, values) => {
          try {
            const result = await connection.query(sql, values && [...values])
            // A script of several statements gives a list of results.
            return result.rows ?? []
          } catch (error) {
            if (!isLoss(error, connection)) throw error
            lost = true
            throw databaseLost(this.#source.name, error)
          }
        },
      }
      let failure: unknown
      try {
        return await work(attempt)
      } catch (error) {
        failure = error
      } finally {
        connection.release(lost)
      }
      if (tries === MAX_TRIES || !(await this.#mayRepeat(failure, attempt, tries))) throw failure
    }
  }

  async #mayRepeat(failure: unknown, attempt: Attempt, tries: number): Promise<boolean> {
    if (isConflict(failure)) return sleep(Math.random() * 10 * tries, true)
    if (!(failure instanceof DatabaseLost)) return false
    // A write to a socket that the other side had closed reached nobody.
    const notRun = codeOf(failure.cause) === NOT_RUN || codeOf(failure.cause) === 'EPIPE'
    return (notRun || !attempt.mayHaveCommitted) && this.#source.recover(failure.cause)
  }

  async #connect(): Promise<pg.PoolClient> {
    for (let tries = 1; ; tries++) {
      try {
        return await this.#pool.connect()
      } catch (error) {
        const hopeless = this.#pool.ending || tries === MAX_TRIES || !(await this.#source.recover(error))
        if (hopeless) throw databaseLost(this.#source.name, error)
      }
    }
  }
}

function isLoss(error: unknown, connection: pg.PoolClient): boolean {
  if (error instanceof pg.DatabaseError) return LOSS_STATES.test(error.code ?? '')
  return connection instanceof Connection && connection.broken
}
