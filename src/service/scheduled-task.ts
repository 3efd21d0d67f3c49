import { schedule } from 'node-cron'
import { repeat } from '../background.ts'
import { Sleeper } from '../clock.ts'
import { scheduleWarnings } from '../config/schedule.ts'
import type { Log } from '../log.ts'

interface ScheduledTask {
  /** Runs it now, or once more after the current run, which may be too far along to see the reason. */
  runSoon(): void
  /** Settles once the signal has aborted and the last run has ended. */
  readonly ended: Promise<void>
}

const RETRY_MS = 5000
/** node-cron skips a run that is over a second late, as it would be after any long pause of the event loop. */
const MAX_LATENESS_MS = 60_000

/** Work that runs on a schedule or when asked, and never overlaps itself. */
export function scheduleTask(
  { name, cron, log, signal }: { name: string; cron: string; log: Log; signal: AbortSignal },
  work: () => Promise<unknown>,
): ScheduledTask {
  for (const warning of scheduleWarnings(cron)) log.warn(warning)
  const sleeper = new Sleeper()
  let [hasBeenDue, isRunning] = [false, false]
  function runSoon() {
    hasBeenDue = true
    sleeper.wake()
  }
  const note = (message: unknown) => log.debug({ task: name }, String(message))
  const task = schedule(cron, () => isRunning || runSoon(), {
    name,
    timezone: 'UTC',
    missedExecutionTolerance: MAX_LATENESS_MS,
    logger: { info: note, warn: note, error: note, debug: note },
  })
  const loop = { signal, log, sleeper, everyMs: Number.POSITIVE_INFINITY, retryMs: RETRY_MS }
  const ended = repeat({ ...loop, failure: `the scheduled ${name} failed` }, async () => {
    if (!hasBeenDue) return
    isRunning = true
    await work().finally(() => {
      isRunning = false
    })
  }).finally(() => task.destroy())
  return { runSoon, ended }
}
