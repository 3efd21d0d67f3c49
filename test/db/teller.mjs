// One of several processes that move money in a shared database, each checking every answer that it gets.
// It prints the number of each transfer once that is committed, and stops when its stdin ends.

import assert from 'node:assert/strict'
import { openDatabase } from '../../dist/db/open.js'
import { DatabaseLost } from '../../dist/errors.js'
import { silentLog } from '../../dist/log.js'

const [dataDir, name] = process.argv.slice(2)
const MAX_TRANSFERS = 50_000
const db = await openDatabase({ database: null, dataDir }, silentLog)
let last = 0
process.stdin.resume().on('end', () => {
  last = MAX_TRANSFERS
})

async function transfer(number) {
  await db.transaction(async (tx) => {
    const [{ balance }] = await tx.query('SELECT balance FROM accounts WHERE id = 1')
    await tx.query('UPDATE accounts SET balance = $1 WHERE id = 1', [balance - 1])
    await assertEchoes(tx, number)
    await tx.query('UPDATE accounts SET balance = balance + 1 WHERE id = 2')
    await tx.query('INSERT INTO transfers VALUES ($1, $2)', [name, number])
  })
  console.log(number)
}

async function assertEchoes(queryable, number) {
  const word = `${name} ${number}`
  assert.deepEqual(await queryable.query('SELECT $1::text AS word', [word]), [{ word }])
}

async function work() {
  while (last < MAX_TRANSFERS) {
    const number = ++last
    await transfer(number).catch((error) => {
      if (!(error instanceof DatabaseLost)) throw error
      console.error('in doubt')
    })
    await assertEchoes(db, number)
    await assert.rejects(db.query('SELECT 1 / $1::integer', [0]), { code: '22012' })
    assert.deepEqual(await db.query('SELECT sum(balance) FROM accounts'), [{ sum: 0 }])
  }
}

await Promise.all([work(), work()])
await db.close()
