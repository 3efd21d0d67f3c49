import { mkdtemp, rm } from 'node:fs/promises'
import { join } from 'node:path'

/** Gives `work` the name for a private file below `parent`, which is removed afterwards. */
export async function withSpool<Result>(parent: string, work: (file: string) => Promise<Result>): Promise<Result> {
  const folder = await mkdtemp(join(parent, 'lupa-spool-'))
  try {
    return await work(join(folder, 'backup.gz'))
  } finally {
    await rm(folder, { recursive: true, force: true })
  }
}
