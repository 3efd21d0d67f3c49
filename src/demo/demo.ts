import { once } from 'node:events'
import { mkdtemp, rm } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { startCrawler } from '../census/rejudge.ts'
import { type RoundProgress, type RoundSummary, runRound } from '../census/round.ts'
import { addSeeds, withConfiguredSeeds } from '../census/seeds.ts'
import { openDatabase } from '../db/open.ts'
import { DEFAULT_PORT } from '../gemini/url.ts'
import type { Log } from '../log.ts'
import { startService } from '../service/service.ts'
import { storeSampleHistory } from '../statistics/sample-history.ts'
import { freePort } from './loopback.ts'
import { startSampleSpace } from './sample-space.ts'
import { type Workspace, writeWorkspace } from './workspace.ts'

interface DemoOptions {
  readonly log: Log
  readonly signal: AbortSignal
  onCrawlStart(progress: RoundProgress, workspace: Workspace): void
  onCrawlEnd(summary: RoundSummary): void
  onServing(workspace: Workspace, port: number): void
}

/** Crawls the sample space, then serves its census until `signal` aborts. It leaves nothing behind. */
export async function runDemo({ log, signal, onCrawlStart, onCrawlEnd, onServing }: DemoOptions): Promise<void> {
  const folder = await mkdtemp(join(tmpdir(), 'lupa-demo-'))
  const closers: (() => Promise<void>)[] = [() => rm(folder, { recursive: true })]
  try {
    const lupaPort = await freePort()
    const space = await startSampleSpace({ preferredPort: DEFAULT_PORT, lupaPort })
    closers.push(space.close)
    const workspace = await writeWorkspace(folder, space, lupaPort)
    const { settings } = workspace
    const db = await openDatabase(settings, log)
    closers.push(() => db.close())

    await addSeeds(db, settings, withConfiguredSeeds(settings, []))
    const crawler = await startCrawler({ db, settings, log, command: 'demo' })
    const round = runRound(crawler, { signal, onStart: (progress) => onCrawlStart(progress, workspace) })
    onCrawlEnd(await round.finally(() => crawler.stop()))
    if (signal.aborted) return

    await storeSampleHistory(db, settings)
    const service = await startService({ db, settings, log, seeds: [] })
    closers.push(service.stop)
    onServing(workspace, service.port)
    if (!signal.aborted) await once(signal, 'abort')
  } finally {
    for (const close of closers.reverse()) await close()
  }
}
