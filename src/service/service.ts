import { addSeeds } from '../census/seeds.ts'
import type { Settings } from '../config/settings.ts'
import { lockService } from '../db/connection/service-lock.ts'
import type { Database } from '../db/queryable.ts'
import type { GeminiUrl } from '../gemini/url.ts'
import type { Log } from '../log.ts'
import { startSite } from '../site/site.ts'
import { type Parts, startParts } from './parts.ts'
import { Reloader } from './reloader.ts'

interface ServiceOptions {
  readonly db: Database
  readonly settings: Settings
  readonly log: Log
  /** Added along with those of the settings. */
  readonly seeds: readonly GeminiUrl[]
}

export interface Service {
  readonly port: number
  /** Has it read its settings, templates and certificate again. The log tells how that went. */
  reload(): void
  stop(): Promise<void>
}

/** Starts the capsule, the crawler and their schedules, and a round at once. */
export async function startService({ db, settings, log, seeds }: ServiceOptions): Promise<Service> {
  const lock = await lockService(settings, log)
  let parts: Parts | undefined
  try {
    await addSeeds(db, settings, seeds)
    parts = await startParts(db, settings, log)
    const site = await startSite(parts.context)
    parts.context.wake()
    const reloader = new Reloader(site, parts)
    async function stop() {
      await Promise.all([reloader.stop(), site.close()])
      await lock.release()
    }
    return { port: site.port, reload: () => reloader.reload(), stop }
  } catch (error) {
    await parts?.stop()
    await lock.release()
    throw error
  }
}
