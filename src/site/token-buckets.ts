import { LRUCache } from 'lru-cache'

export interface Quota {
  /** Uses that may follow one another at once. */
  readonly burst: number
  /** The time after which one of them comes back. */
  readonly refillSeconds: number
}

/** A token bucket for each key, kept as the moment at which the bucket is full again. */
export class TokenBuckets {
  readonly #quota: Quota
  readonly #clock: () => number
  readonly #fullAt = new LRUCache<string, number>({ max: 10_000 })

  constructor(quota: Quota, clock = () => performance.now() / 1000) {
    this.#quota = quota
    this.#clock = clock
  }

  /** Seconds until `key` has a use left, or 0. */
  wait(key: string): number {
    const { burst, refillSeconds } = this.#quota
    const now = this.#clock()
    return Math.max(0, (this.#fullAt.get(key) ?? now) - now - (burst - 1) * refillSeconds)
  }

  spend(key: string): void {
    const now = this.#clock()
    this.#fullAt.set(key, Math.max(now, this.#fullAt.get(key) ?? now) + this.#quota.refillSeconds)
  }
}
