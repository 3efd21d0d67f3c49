import { once } from 'node:events'
import { Command, InvalidArgumentError } from 'commander'
import { loadSettings, type Settings } from '../config/settings.ts'
import { excerpt, InvalidValue, type Value } from '../config/values.ts'
import type { Database } from '../db/queryable.ts'
import { codeOf, OperatorError, UsageError } from '../errors.ts'
import { type GeminiUrl, parseTyped } from '../gemini/url.ts'
import { createLog, type Log } from '../log.ts'
import { within } from '../wait.ts'

export interface Context {
  /** Read on first use, so that a command which needs no settings is not stopped by bad ones. */
  readonly settings: Settings
  readonly log: Log
  /** Opens the database on the first call. It is closed when the command ends. */
  database(): Promise<Database>
  /** Aborts on SIGINT or SIGTERM. A command that takes it must then end by itself; any other is cut short. */
  readonly signal: AbortSignal
  /** Whether a person is watching stderr. */
  readonly interactive: boolean
}

interface CommonOptions {
  config?: string
  quiet?: boolean
  debug?: boolean
  logFile?: string
}

type Work<Args extends unknown[]> = (context: Context, ...args: Args) => Promise<number> | Promise<void>

/** Makes a commander action of a command's work, which may return an exit status. */
export function action<Args extends unknown[]>(work: Work<Args>): (...args: Args) => Promise<void> {
  return async (...args) => {
    const command = args.at(-1)
    const options: CommonOptions = command instanceof Command ? command.optsWithGlobals() : {}
    const log = createLog(options.debug ? 'debug' : options.quiet ? 'error' : 'info', options.logFile)
    const interruption = new Interruption()
    let settings: Settings | undefined
    let database: Promise<Database> | undefined
    const context: Context = {
      log,
      interactive: process.stderr.isTTY === true && !options.quiet,
      get settings() {
        settings ??= loadSettings(options.config)
        return settings
      },
      get signal() {
        return interruption.heed()
      },
      database() {
        database ??= import('../db/open.ts').then(({ openDatabase }) => openDatabase(context.settings, log))
        return database
      },
    }
    try {
      const status = await interruption.guard(work(context, ...args))
      if (typeof status === 'number') process.exitCode = status
    } catch (error) {
      if (options.logFile !== undefined) log.fatal({ err: error }, 'the command failed')
      throw error
    } finally {
      // Even when cut short, for other processes may be using the embedded database through this one.
      await (await database?.catch(() => undefined))?.close()
    }
  }
}

/** Of the 10 seconds that a crawler has after SIGTERM. The rest are for closing the database. */
const STOP_TIMEOUT_MS = 6000

/** Ends a crawling command in time even when the database is frozen or busy, as with a backup of the embedded one. */
export function stoppingInTime<Args extends unknown[]>(
  work: (context: Context, ...args: Args) => Promise<void>,
): Work<Args> {
  return async (context, ...args) => {
    const ended = work(context, ...args).then(() => true)
    await Promise.race([ended, once(context.signal, 'abort')])
    if (await within(STOP_TIMEOUT_MS, ended, false)) return
    context.log.warn('stopping without the database, which does not answer; what is not stored will be fetched again')
  }
}

/** Lets an option or argument be read by the same rule as a setting. */
export function parsedBy<T>(value: Value<T>): (word: string) => T {
  return (word) => {
    try {
      return value(word)
    } catch (error) {
      throw error instanceof InvalidValue ? new InvalidArgumentError(error.message) : error
    }
  }
}

/** What can end a command early: SIGINT, SIGTERM, and a reader of stdout that has seen enough. */
class Interruption {
  readonly #controller = new AbortController()
  #heeded = false

  /** Whoever takes the signal is given the time to stop. */
  heed(): AbortSignal {
    this.#heeded = true
    return this.#controller.signal
  }

  /** Gives the result of `work`, or nothing if stdout was closed first. */
  guard(work: Promise<unknown>): Promise<unknown> {
    const { signal } = this.#controller
    return new Promise((resolve, reject) => {
      const interrupt = () => {
        // npm passes on a Ctrl-C that the terminal has delivered already, so only a later one means impatience.
        if (signal.aborted) return
        setTimeout(() => process.once('SIGINT', () => process.exit(1)), 500).unref()
        this.#controller.abort(new OperatorError('interrupted'))
        if (!this.#heeded) reject(signal.reason)
      }
      const fail = (error: unknown) => {
        if (codeOf(error) === 'EPIPE') resolve(undefined)
        else reject(codeOf(error) === 'ABORT_ERR' && signal.aborted ? signal.reason : error)
      }
      process.on('SIGINT', interrupt).on('SIGTERM', interrupt)
      process.stdout.on('error', fail)
      work.then(resolve, fail)
    })
  }
}

export function urlArgument(word: string): GeminiUrl {
  const url = parseTyped(word)
  if (url) return url
  throw new UsageError(
    `${JSON.stringify(excerpt(word))} is no Gemini URL or host. Write it like gemini://capsule.example/.`,
  )
}
