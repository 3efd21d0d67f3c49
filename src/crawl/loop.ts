import type { Fetcher } from './fetch/fetcher.ts'
import type { CapsuleResolver } from './fetch/resolver.ts'
import type { RobotsLoader } from './robots/loader.ts'
import type { Scheduler } from './schedule/scheduler.ts'
import type { Scope } from './scope/verdict.ts'
import type { ResultWriter } from './store/result-writer.ts'
import type { RunEnding, Task, Workload } from './workload.ts'

export interface Stages<T extends Task> {
  readonly scheduler: Pick<Scheduler<T>, 'forEachTurn'>
  readonly scope: Pick<Scope, 'check'>
  readonly resolver: Pick<CapsuleResolver, 'resolve'>
  readonly robots: Pick<RobotsLoader, 'check' | 'covers'>
  readonly fetcher: Pick<Fetcher, 'waitForSlot' | 'fetchPage' | 'dropBody'>
  readonly writer: Pick<ResultWriter, 'check' | 'record'>
}

/** The way of every URL. A stage before the fetch either lets the task pass, with null, or says what becomes of it. */
export function crawl<T extends Task, Result>(workload: Workload<T, Result>, stages: Stages<T>): Promise<RunEnding> {
  const { scheduler, scope, resolver, robots, fetcher, writer } = stages

  // Lease: many capsules have their turns at once, each with a few seconds' worth of tasks.
  return scheduler.forEachTurn(async (turn) => {
    const { capsule, run } = turn
    for (const task of turn.tasks()) {
      const next =
        // Scope: exclusions, queries and long redirect chains need no request.
        scope.check(task) ??
        // A page whose result could not be stored is not fetched again and again.
        writer.check(task) ??
        // Resolve the name, and keep the addresses that may be connected to.
        (await resolver.resolve(capsule, run)) ??
        // Obey robots.txt, which is read first if the stored rules are too old.
        (await robots.check(turn, task)) ??
        // Wait for the capsule's delay, a free connection, and a slot on its domain and address.
        (await fetcher.waitForSlot(capsule, run))

      // Fetch, unless the wait was long enough for the permission to lapse.
      const outcome =
        next.kind === 'slot'
          ? await fetcher.fetchPage(next, {
              url: task.url,
              agents: task.agents,
              bodyUse: (header) => workload.bodyUse(task, header),
              isStillWanted: () => !workload.isWithdrawn?.(task) && !scope.check(task) && robots.covers(capsule, task),
            })
          : next

      // Record: results are stored in batches, and the turn's last one frees the lease.
      if (outcome.kind === 'interrupted') break
      if (outcome.kind === 'robots-read') continue
      await writer.record(workload, capsule, task, outcome).finally(() => fetcher.dropBody(capsule))
    }
  })
}
