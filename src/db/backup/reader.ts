import { createReadStream } from 'node:fs'
import { pipeline } from 'node:stream'
import { createGunzip } from 'node:zlib'
import { asFileFault, codeOf, OperatorError } from '../../errors.ts'
import { BATCH_BYTES, Ending, Heading, Section } from './format.ts'

/** The file is not a whole backup. The message says what shows it. */
export class Damage extends Error {}

export type Part =
  | ({ kind: 'heading' } & Heading)
  | ({ kind: 'section' } & Section)
  /** A JSON array of rows, left for the database to parse. */
  | { kind: 'rows'; json: string; count: number }
  | ({ kind: 'ending' } & Ending)

/** Far above any row that Lupa stores, and below what a string can hold. */
const MAX_LINE_BYTES = 256 * 1024 * 1024

export async function* readParts(file: string): AsyncGenerator<Part, void> {
  let rows: string[] = []
  let size = 0
  for await (const line of linesOf(file)) {
    const isRow = line.startsWith('[')
    if (isRow) {
      rows.push(line)
      size += line.length
    }
    if (rows.length > 0 && (!isRow || size >= BATCH_BYTES)) {
      yield { kind: 'rows', json: `[${rows.join()}]`, count: rows.length }
      rows = []
      size = 0
    }
    if (!isRow) yield parsePart(line)
  }
  if (rows.length > 0) throw new Damage('it ends too early')
}

const Marker = Heading.transform((heading): Part => ({ kind: 'heading', ...heading }))
  .or(Section.transform((section): Part => ({ kind: 'section', ...section })))
  .or(Ending.transform((ending): Part => ({ kind: 'ending', ...ending })))

function parsePart(line: string): Part {
  try {
    return Marker.parse(JSON.parse(line))
  } catch {
    throw new Damage('a line cannot be read')
  }
}

async function* linesOf(file: string): AsyncGenerator<string> {
  // An error of either stream reaches the loop below.
  const text = pipeline(createReadStream(file), createGunzip({ chunkSize: 256 * 1024 }), () => {}).setEncoding('utf8')
  let unfinished = ''
  try {
    for await (const chunk of text as AsyncIterable<string>) {
      const lines = chunk.split('\n')
      lines[0] = unfinished + lines[0]
      unfinished = lines.pop() ?? ''
      if (unfinished.length > MAX_LINE_BYTES) throw new Damage('a line is too long')
      yield* lines
    }
  } catch (error) {
    if (codeOf(error) === 'Z_BUF_ERROR') throw new Damage('it ends too early')
    if (codeOf(error)?.startsWith('Z_')) throw new Damage('it is not intact gzip data')
    throw asFileFault(OperatorError, error, file)
  }
}
