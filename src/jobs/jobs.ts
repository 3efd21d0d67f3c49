import { createWriteStream } from 'node:fs'
import { mkdir } from 'node:fs/promises'
import { join } from 'node:path'
import { pipeline } from 'node:stream/promises'
import type { Settings } from '../config/settings.ts'
import { deleteJob, type JobRow, listJobs } from '../db/jobs/jobs.ts'
import { type RunRow, runsOf } from '../db/jobs/runs.ts'
import { firstSeeds } from '../db/jobs/seeds.ts'
import type { User } from '../db/jobs/users.ts'
import type { Database } from '../db/queryable.ts'
import { UsageError } from '../errors.ts'
import { formatJson } from '../format.ts'
import { urlAt } from '../gemini/url.ts'
import { checkSeeds, type JobDefinition } from './definition.ts'
import { createJob } from './drafts.ts'
import { type Found, findJob, type Intent, UnknownJobError } from './lookup.ts'
import { cancelJob } from './runs/lifecycle.ts'
import { crawledCsv, resultsJsonl } from './runs/output.ts'
import { addSeeds } from './seeds.ts'
import {
  type JobDetails,
  type JobSummary,
  RESULT_FILES,
  type ResultFile,
  summariseJob,
  summariseRun,
} from './status.ts'
import { explainWait } from './waiting.ts'

const MAX_SEEDS_SHOWN = 10

/**
 * What one user, or the operator, can do with jobs. The commands, the portal and the package's API all come through
 * here. A job is named by its id or its name; `ID.2` means its second run.
 */
export class Jobs {
  readonly #db: Database
  readonly #settings: Settings
  readonly #user: User | null

  constructor(db: Database, settings: Settings, user: User | null = null) {
    this.#db = db
    this.#settings = settings
    this.#user = user
  }

  /** Stores the job and starts its first run, which any running crawler takes up. */
  async submit(definition: JobDefinition): Promise<JobDetails> {
    return this.show(await createJob(this.#db, this.#user, definition, { start: true }))
  }

  /** Newest first. */
  async list(): Promise<JobSummary[]> {
    const jobs = await listJobs(this.#db, this.#user?.id ?? null)
    const runs = await runsOf(
      this.#db,
      jobs.map(({ id }) => id),
    )
    const latest = new Map(runs.toReversed().map((run) => [run.jobId, run]))
    return jobs.map((job) => summariseJob(job, latest.get(job.id)))
  }

  async show(reference: string): Promise<JobDetails> {
    const { job, runs, run } = await this.#find(reference, 'read')
    const seeds = await firstSeeds(this.#db, job.id, MAX_SEEDS_SHOWN)
    return {
      ...summariseJob(job, runs[0], run),
      firstSeeds: seeds.map(({ capsule, path }) => urlAt(capsule, path).href),
      waitingFor: run?.endedAt === null ? await explainWait(this.#db, this.#settings, job.spec, run) : [],
      runs: runs.map((each) => summariseRun(job, each)),
    }
  }

  /** Adds seeds to a job that has not ended. Gives how many were new. */
  async addUrls(reference: string, urls: readonly string[]): Promise<number> {
    const { job } = await this.#find(reference, 'steer')
    return addSeeds(this.#db, this.#user, job.id, checkSeeds('URL', urls))
  }

  /** Ends the open run and the schedule. The results so far are kept. */
  async cancel(reference: string): Promise<JobDetails> {
    const { job } = await this.#find(reference, 'steer')
    await cancelJob(this.#db, job.id)
    return this.show(job.id)
  }

  /** Deletes the job with all its runs and results. */
  async delete(reference: string): Promise<void> {
    await deleteJob(this.#db, (await this.#find(reference, 'delete')).job.id)
  }

  /** One of a run's files as it stands now, in pieces of whole lines. */
  async read(reference: string, file: ResultFile): Promise<AsyncIterable<string>> {
    if (!RESULT_FILES.includes(file))
      throw new UsageError(`a run has no file "${file}", only ${RESULT_FILES.join(', ')}`)
    return this.#content(await this.#findRun(reference), file)
  }

  /** Writes a run's three files into a folder, which is made if need be. */
  async save(reference: string, folder: string): Promise<void> {
    const found = await this.#findRun(reference)
    await mkdir(folder, { recursive: true })
    for (const file of RESULT_FILES) await pipeline(this.#content(found, file), createWriteStream(join(folder, file)))
  }

  async *#content({ job, run }: { job: JobRow; run: RunRow }, file: ResultFile): AsyncGenerator<string> {
    if (file === 'run.json') yield formatJson(summariseRun(job, run))
    else yield* (file === 'crawled.csv' ? crawledCsv : resultsJsonl)(this.#db, run)
  }

  async #findRun(reference: string): Promise<{ job: JobRow; run: RunRow }> {
    const { job, run } = await this.#find(reference, 'read')
    if (!run) throw new UnknownJobError(`job ${job.id} has no results: it has not run yet, or they have expired`)
    return { job, run }
  }

  #find(reference: string, intent: Intent): Promise<Found> {
    return findJob(this.#db, this.#user?.id ?? null, reference, intent)
  }
}
