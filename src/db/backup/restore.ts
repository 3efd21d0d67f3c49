import { createWriteStream } from 'node:fs'
import { tmpdir } from 'node:os'
import type { Readable } from 'node:stream'
import { pipeline } from 'node:stream/promises'
import { asFileFault, codeOf, messageOf, OperatorError } from '../../errors.ts'
import { FORMAT, lockSchema, migrate, refuseNewer } from '../migrations.ts'
import type { Database, Queryable } from '../queryable.ts'
import {
  dropSchemaObjects,
  durableTables,
  isSingleton,
  setSequences,
  type Table,
  withoutForeignKeys,
} from './catalog.ts'
import { Damage, type Part, readParts, type Section } from './format.ts'
import { withSpool } from './spool.ts'

/** SQLSTATEs of a value that its column cannot take, a broken constraint, and an unknown sequence. */
const BAD_DATA = /^(22|23|42P01)/

/** Fills an empty database from a backup, wholly or not at all. */
export async function restore(db: Database, file: string, signal: AbortSignal, name = file) {
  try {
    return await db.transaction(async (tx) => {
      const parts = readParts(file)
      try {
        return await restoreFrom(tx, parts, signal)
      } finally {
        await parts.return()
      }
    })
  } catch (error) {
    if (!(error instanceof Damage) && !BAD_DATA.test(codeOf(error) ?? '')) throw error
    const sign = messageOf(error).slice(0, 200)
    throw new OperatorError(
      `${name} is damaged, or not a backup of Lupa: ${sign}. Nothing was restored; try another copy.`,
    )
  }
}

/** By way of a file, since the transaction may have to start again, and cannot wait for a slow sender. */
export function restoreStream(db: Database, dataDir: string, input: Readable, signal: AbortSignal) {
  return withSpool(db.kind === 'embedded' ? dataDir : tmpdir(), async (file) => {
    await pipeline(input, createWriteStream(file), { signal }).catch((error) => {
      throw asFileFault(OperatorError, error, file)
    })
    return restore(db, file, signal, 'the input')
  })
}

async function restoreFrom(tx: Queryable, parts: AsyncGenerator<Part, void>, signal: AbortSignal) {
  const { value: heading } = await parts.next()
  if (heading?.kind !== 'heading') throw new Damage('it has no heading')
  refuseNewer('the backup', heading.format)
  await lockSchema(tx)
  await refuseUnlessEmpty(tx)
  // Older rows go into the tables of their time, and the migrations then bring both up to date.
  if (heading.format < FORMAT) {
    await dropSchemaObjects(tx)
    await migrate(tx, heading.format)
  }
  const rows = await withoutForeignKeys(tx, () => load(tx, parts, signal))
  await migrate(tx)
  return { rows, createdAt: heading.createdAt }
}

async function refuseUnlessEmpty(tx: Queryable): Promise<void> {
  for (const table of await durableTables(tx)) {
    if (isSingleton(table)) continue
    // Readers go on, but nobody may write between this look and the end.
    await tx.query(`LOCK ${table.name} IN EXCLUSIVE MODE`)
    const rows = await tx.query(`SELECT FROM ${table.name} LIMIT 1`)
    if (rows.length > 0) {
      throw new OperatorError(
        `the database is not empty: it has ${table.name}. Restore into a new database, or a new data-dir.`,
      )
    }
  }
}

async function load(tx: Queryable, parts: AsyncIterable<Part>, signal: AbortSignal): Promise<number> {
  const awaited = new Map((await durableTables(tx)).map((table) => [table.name, table]))
  const names = [...awaited.keys()].join(', ')
  await tx.query(`TRUNCATE ${names}`)
  let insert: string | null = null
  let rows = 0
  let ended = false
  // Read on past the ending, since gzip's checksum comes last.
  for await (const part of parts) {
    signal.throwIfAborted()
    if (part.kind === 'section' && !ended) {
      insert = insertInto(awaited.get(part.table), part)
      awaited.delete(part.table)
    } else if (part.kind === 'rows' && insert !== null && !ended) {
      await tx.query(insert, [part.json])
      rows += part.count
    } else if (part.kind === 'ending' && part.rows === rows && awaited.size === 0 && !ended) {
      await setSequences(tx, part.sequences)
      ended = true
    } else {
      throw new Damage('parts of it are missing or out of order')
    }
  }
  if (!ended) throw new Damage('it ends too early')
  await tx.query(`ANALYZE ${names}`)
  return rows
}

/** The statement is built from the catalog's names alone: those in the file are only compared with them. */
function insertInto(table: Table | undefined, section: Section): string {
  const columns = table?.columns ?? []
  if (table === undefined || columns.map(({ name }) => name).join() !== section.columns.join()) {
    throw new Damage(`its table ${section.table} does not fit its format`)
  }
  return `INSERT INTO ${table.name} (${columns.map(({ name }) => name).join(', ')}) OVERRIDING SYSTEM VALUE
    SELECT ${columns.map(({ type }, at) => `(value ->> ${at})::${type}`).join(', ')} FROM jsonb_array_elements($1)`
}
