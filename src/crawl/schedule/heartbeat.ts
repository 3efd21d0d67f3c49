import { hostname } from 'node:os'
import { noteDatabaseIsBack, survive } from '../../background.ts'
import { Sleeper, systemClock } from '../../clock.ts'
import { beat, type ProcessIdentity, registerProcess, unregisterProcess } from '../../db/crawl/processes.ts'
import type { Queryable } from '../../db/queryable.ts'
import { DatabaseLost } from '../../errors.ts'
import type { Log } from '../../log.ts'
import { VERSION } from '../../package.ts'
import { Exclusions } from '../scope/exclusions.ts'
import type { LeasedCapsule } from './leased-capsule.ts'

const BEAT_EVERY = 3000
const RETRY_EVERY = 1000
/** Safely less than the 20 seconds after which others take this process for dead. */
const TRUSTED_FOR = 15_000

interface Hooks {
  activity(): { requests: number; offline: boolean }
  onBeat(): void
}

/** This process's heartbeat, which keeps its leases, and the exclusions that it picks up with each beat. */
export class Heartbeat {
  readonly id: number
  exclusions: Exclusions
  readonly #db: Queryable
  readonly #log: Log
  readonly #identity: ProcessIdentity
  readonly #bell = new Sleeper()
  #beatAt = systemClock.now()
  #unbrokenSince = Number.NEGATIVE_INFINITY
  #requestsAtBeat = 0
  #stopped = false
  #beating: Promise<void> = Promise.resolve()

  private constructor(db: Queryable, log: Log, identity: ProcessIdentity, id: number, exclusions: Exclusions) {
    this.#db = db
    this.#log = log
    this.#identity = identity
    this.id = id
    this.exclusions = exclusions
  }

  static async register(db: Queryable, log: Log, command: string): Promise<Heartbeat> {
    const identity = { command, host: hostname(), pid: process.pid, version: VERSION }
    return new Heartbeat(db, log, identity, await registerProcess(db, identity), await Exclusions.load(db))
  }

  get isTrusted(): boolean {
    return systemClock.now() - this.#beatAt < TRUSTED_FOR
  }

  /** Whether the heart has beaten all the while since the line was leased. */
  vouchesFor(line: LeasedCapsule): boolean {
    return this.isTrusted && line.leasedAt >= this.#unbrokenSince
  }

  startBeating(hooks: Hooks): void {
    this.#beating = (async () => {
      await this.#bell.sleep(BEAT_EVERY)
      while (!this.#stopped) await this.#bell.sleep((await this.#beat(hooks)) ? BEAT_EVERY : RETRY_EVERY)
    })()
  }

  /** Reports a lost database. Any other error is thrown on. */
  noteLoss(error: unknown): void {
    survive(this.#log, error)
  }

  async stop(): Promise<void> {
    this.#stopped = true
    this.#bell.wake()
    await this.#beating
    await unregisterProcess(this.#db, this.id).catch((error) => this.noteLoss(error))
  }

  async #beat(hooks: Hooks): Promise<boolean> {
    const startedAt = systemClock.now()
    const { requests, offline } = hooks.activity()
    const rate = ((requests - this.#requestsAtBeat) * 1000) / (startedAt - this.#beatAt)
    try {
      await beat(this.#db, this.id, this.#identity, { requests, rate, offline })
      this.exclusions = await Exclusions.load(this.#db)
    } catch (error) {
      if (error instanceof DatabaseLost) this.noteLoss(error)
      else this.#log.error({ err: error }, 'the heartbeat failed')
      return false
    }
    if (!this.isTrusted) this.#unbrokenSince = systemClock.now()
    noteDatabaseIsBack(this.#log)
    this.#beatAt = startedAt
    this.#requestsAtBeat = requests
    hooks.onBeat()
    return true
  }
}
