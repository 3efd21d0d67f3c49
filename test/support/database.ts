import { randomBytes } from 'node:crypto'
import { cp, mkdtemp, rm } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { Pool } from '../../src/db/connection/pool.ts'
import { serverSource } from '../../src/db/connection/server.ts'
import { openDatabase } from '../../src/db/open.ts'
import type { Database } from '../../src/db/queryable.ts'
import { silentLog } from '../../src/log.ts'

/** A server on which tests may create databases. Without one they use the embedded database. */
export const SERVER_URL = process.env.LUPA_TEST_DATABASE_URL || null

export type Kind = Database['kind']

/** An empty database, and a temporary folder around its data-dir. */
export async function makeDatabase(kind: Kind = SERVER_URL ? 'server' : 'embedded') {
  const folder = await mkdtemp(join(tmpdir(), 'lupa-test-'))
  const dataDir = join(folder, 'data')
  const name = `lupa_test_${randomBytes(6).toString('hex')}`
  const template = process.env.LUPA_TEST_TEMPLATE
  let database: string | null = null
  if (kind === 'server') {
    await onServer(`CREATE DATABASE ${name}`)
    database = Object.assign(new URL(String(SERVER_URL)), { pathname: name }).href
  } else if (template) {
    await cp(join(template, 'postgres'), join(dataDir, 'postgres'), { recursive: true })
  }

  let opened: Promise<Database> | undefined
  return {
    folder,
    dataDir,
    database,
    /** The same migrated connection pool on every call. */
    open() {
      opened ??= openDatabase({ database, dataDir }, silentLog)
      return opened
    },
    async close() {
      await (await opened)?.close()
      if (database) await onServer(`DROP DATABASE ${name} WITH (FORCE)`)
      await rm(folder, { recursive: true, force: true })
    },
  }
}

export async function onServer(sql: string) {
  const server = new Pool(serverSource(String(SERVER_URL)))
  try {
    return await server.query(sql)
  } finally {
    await server.close()
  }
}
