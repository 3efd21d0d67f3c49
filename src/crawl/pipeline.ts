import type { Settings } from '../config/settings.ts'
import type { Database } from '../db/queryable.ts'
import type { Log } from '../log.ts'
import type { RateLimiter } from '../politeness/rate-limiter.ts'
import type { Fetcher } from './fetch/fetcher.ts'
import type { Heartbeat } from './schedule/heartbeat.ts'
import type { LeaseManager } from './schedule/lease-manager.ts'
import type { OutageDetector } from './schedule/outage-detector.ts'
import type { ResultWriter } from './store/result-writer.ts'

/** The stages that all of a process's workloads share. */
export interface Pipeline {
  readonly db: Database
  readonly settings: Settings
  readonly log: Log
  readonly presence: Heartbeat
  readonly lines: LeaseManager
  readonly gate: RateLimiter
  readonly lookout: OutageDetector
  readonly requester: Fetcher
  readonly recorder: ResultWriter
}
