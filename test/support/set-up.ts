import { execFileSync } from 'node:child_process'
import { randomBytes } from 'node:crypto'
import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { openDatabase } from '../../src/db/open.ts'
import { silentLog } from '../../src/log.ts'
import { onServer, SERVER_URL, urlOnServer } from './database.ts'
import { startPool } from './embedded-pool.ts'

/** Builds `dist`, which commands and worker threads run from, and the database that those of the tests start from. */
export default function setUp() {
  execFileSync('npm', ['run', '--silent', 'build', '--', '--noCheck'], { stdio: 'inherit' })
  return SERVER_URL ? prepareServer() : prepareEmbedded()
}

async function prepareServer() {
  const name = `lupa_template_${randomBytes(6).toString('hex')}`
  await onServer(`CREATE DATABASE ${name}`)
  await (await openDatabase({ database: urlOnServer(name), dataDir: '' }, silentLog)).close()
  process.env.LUPA_TEST_TEMPLATE = name
  return () => onServer(`DROP DATABASE ${name}`)
}

async function prepareEmbedded() {
  const folder = mkdtempSync(join(tmpdir(), 'lupa-pool-'))
  const stop = await startPool(folder)
  process.env.LUPA_TEST_TEMPLATE = folder
  return async () => {
    await stop()
    rmSync(folder, { recursive: true })
  }
}
